#ifndef HOLDFAST_RELIABILITY_ACK_SCHEDULER_H_
#define HOLDFAST_RELIABILITY_ACK_SCHEDULER_H_

#include <array>
#include <chrono>
#include <span>

#include "holdfast/time.h"
#include "seq/sequence_tracker.h"
#include "wire/bytes.h"

namespace holdfast {

// Decides when one rail's arrivals are acknowledged, and which ranges an ack names.
//
// An ack waits kMaxDelay for a packet to ride on, unless the sender asked for a prompt one. Each
// arrival is named in kRepeats acks, so a lost ack rarely costs a resend, yet old gaps do not
// burden every later ack.
class AckScheduler {
 public:
  static constexpr Duration kMaxDelay = std::chrono::microseconds(200);
  // After a gap, which may be a loss.
  static constexpr Duration kShortDelay = std::chrono::microseconds(40);

  enum class Urgency {
    kNone,  // The packet held only an ack, and is not answered.
    kSoon,
    kPrompt,
  };

  AckScheduler() { lowest_.fill(kNothing); }

  const SequenceTracker& tracker() const { return tracker_; }
  bool pending() const { return due_ != kNever; }
  Time due() const { return due_; }

  void Record(PacketNumber number, Urgency urgency, Time arrived, Time now);

  // Appends the pending ack if all of it fits.
  void WriteIfRoom(wire::Writer& writer, Time now);
  // Appends the pending ack, without its oldest ranges if need be.
  void Write(wire::Writer& writer, Time now);

 private:
  static constexpr size_t kRepeats = 4;
  static constexpr PacketNumber kNothing{UINT64_MAX};

  std::span<const Range<PacketNumber>> Unreported() const;

  SequenceTracker tracker_;
  Time largest_arrived_;
  Time due_ = kNever;
  // The lowest number to arrive since the last ack, and in each interval before it.
  std::array<PacketNumber, kRepeats> lowest_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_ACK_SCHEDULER_H_
