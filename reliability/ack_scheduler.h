#ifndef HOLDFAST_RELIABILITY_ACK_SCHEDULER_H_
#define HOLDFAST_RELIABILITY_ACK_SCHEDULER_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <span>

#include "holdfast/time.h"
#include "holdfast/transport.h"
#include "seq/sequence_tracker.h"
#include "wire/bytes.h"
#include "wire/frames.h"

namespace holdfast {

// Decides when one rail's arrivals are acknowledged, and which ranges an ack names.
//
// An ack waits kMaxDelay for a packet to ride on, unless the sender asked for a prompt one. Each
// arrival is named in kRepeats acks, so a lost ack rarely costs a resend, yet old gaps do not
// burden every later ack.
class AckScheduler {
 public:
  static constexpr Duration kMaxDelay = std::chrono::microseconds(200);
  // A gap may be a loss, and is reported at once; but no sooner than this after the last ack. Where
  // packets have been rebuilt, it waits half of this for the parity that may follow.
  static constexpr Duration kShortDelay = std::chrono::microseconds(40);

  enum class Urgency {
    kNone,  // The packet held only an ack, and is not answered.
    kSoon,
    kPrompt,
  };

  AckScheduler() { lowest_.fill(kNothing); }

  const SequenceTracker& tracker() const { return tracker_; }
  bool pending() const { return due_ != kNever; }
  Time due() const { return std::min(due_, gap_due_); }

  // Until then, acks for our own packets may be waiting unread behind the data of several senders.
  Time behind_until() const { return behind_until_; }

  void Record(Range<PacketNumber> numbers, Urgency urgency, Time arrived, Time now);
  void Record(PacketNumber number, Urgency urgency, Time arrived, Time now) {
    Record({number, number + 1}, urgency, arrived, now);
  }

  // All that these packets held is here, thanks to a redundant one that has just been recorded.
  // Those that did not arrive are acked too, so that they are not resent. Returns how many.
  uint64_t RecordRebuilt(Range<PacketNumber> numbers);

  // For the sender's congestion control: how packets that were recorded had arrived, and what its
  // share of our buffer is.
  void Count(uint64_t packets, Ecn ecn) {
    if (ecn != Ecn::kNone) feedback_.capable += packets;
    if (ecn == Ecn::kMarked) feedback_.marked += packets;
  }
  void Offer(uint64_t window) { feedback_.window = window; }

  // Appends the pending ack if all of it fits.
  void WriteIfRoom(wire::Writer& writer, Time now);
  // Appends the pending ack, without its oldest ranges if need be.
  void Write(wire::Writer& writer, Time now);
  // Appends the newest range of the pending ack, if there is one, and leaves it pending.
  void WriteNewest(wire::Writer& writer, Time now) const;

 private:
  static constexpr size_t kRepeats = 4;
  static constexpr Duration kMaxBehind = std::chrono::milliseconds(10);
  static constexpr PacketNumber kNothing{UINT64_MAX};

  std::span<const Range<PacketNumber>> Unreported() const;

  SequenceTracker tracker_;
  Time largest_arrived_;
  Time due_ = kNever;
  Time gap_due_ = kNever;
  uint64_t unreported_gaps_ = 0;  // In packets.
  bool prompt_ = false;           // The pending ack was asked for.
  wire::Feedback feedback_;
  Time last_written_;
  Time behind_until_;
  // The lowest number to arrive since the last ack, and in each interval before it.
  std::array<PacketNumber, kRepeats> lowest_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_ACK_SCHEDULER_H_
