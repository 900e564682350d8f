#ifndef HOLDFAST_RELIABILITY_SENT_PACKETS_H_
#define HOLDFAST_RELIABILITY_SENT_PACKETS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/ring.h"
#include "holdfast/time.h"
#include "reliability/sent_range.h"
#include "reliability/spray.h"
#include "seq/sequence_number.h"
#include "wire/frames.h"

namespace holdfast {

// How a packet was sent.
struct Carriage {
  friend bool operator==(const Carriage&, const Carriage&) = default;

  uint8_t path = 0;
  bool capable = false;  // Of ECN.
};

// The packets of one rail that await an ack, and the judgement of which are lost.
//
// A packet is lost once a later one has been acked and it trails by enough packets or enough time
// (RFC 9002, section 6.1). Silence alone loses nothing. Lost packets are remembered for a while: an
// ack for one shows that the path reorders, and both thresholds widen to cover what was seen.
//
// Paths reorder against each other as a matter of course. So that rule holds within each, and a
// packet that only other paths have overtaken is given much longer.
//
// Fragments sent together share one record. The congestion window bounds the number of records.
class SentPackets {
 public:
  static constexpr size_t kMaxBurst = 64;  // In one record, which has one bit a packet.

  struct Acked {
    uint64_t bytes = 0;
    uint64_t packets = 0;
    uint64_t late_packets = 0;  // They had been judged lost, and are not among `packets`.
    uint64_t capable_packets = 0;
    bool any_data = false;
    size_t largest_size = 0;
    Time latest_sent;
    std::optional<Time> largest_sent;  // Set if the ack's largest packet is news.
  };

  // Probes aside.
  struct Lost {
    uint64_t packets = 0;
    uint64_t capable_packets = 0;
    size_t largest_size = 0;
  };

  PacketNumber next_number() const { return next_number_; }
  uint64_t bytes_in_flight() const { return bytes_in_flight_; }
  // When DetectLosses() may next find something without another ack.
  Time loss_deadline() const { return loss_deadline_; }

  // Null until StartSpraying(), and again after Abandon().
  Spray* spray() const { return spray_.get(); }
  void StartSpraying(uint8_t own_ports, float loss);

  // Each uses up next_number(). Up to kMaxBurst fragments of one size can be added together.
  void Add(const SentRange& sent_range, size_t packet_size, Time now, uint64_t count = 1,
           Carriage carriage = {});
  // A probe's data is a copy: its loss resends nothing. An unanswered probe may be replaced by its
  // successor, so that an endless outage costs bounded memory.
  void AddProbe(const SentRange& sent_range, size_t packet_size, Time now, bool replace);
  void AddUnacknowledged() { ++next_number_; }

  // Nothing if the ack names a packet that was never sent. Follow it with DetectLosses().
  std::optional<Acked> OnAck(const wire::AckFrame& ack, Time arrived, SentRangeOwner& owner);

  Lost DetectLosses(Time now, Duration round_trip, SentRangeOwner& owner);

  // Has what was sent by `time` and is still in flight sent again, once, without judging it lost.
  // A resend gives way to its copy: if it then turns out to be lost, nothing more is sent for it.
  void CopySentBy(Time time, SentRangeOwner& owner);
  // When the oldest packet that would copy was sent; kNever if there is none.
  Time OldestUncopied() const;
  // The same for everything, which is then forgotten.
  void Abandon(SentRangeOwner& owner);

 private:
  static constexpr uint64_t kPacketThreshold = 3;

  struct Record {
    PacketNumber end() const { return first + count; }
    uint64_t BitsBelow(PacketNumber number) const;
    size_t LargestOf(uint64_t bits) const;
    bool copyable() const { return in_flight != 0 && !probe && !copied; }
    template <typename Visit>
    void ForEachRange(uint64_t bits, Visit visit) const;

    PacketNumber first;
    Time sent;
    SentRange sent_range;
    uint64_t in_flight = 0;
    uint64_t lost = 0;
    uint16_t count = 0;
    uint16_t packet_size = 0;  // Of the first; the last may be shorter.
    uint16_t stride = 0;       // Payload bytes in each packet but the last.
    bool probe = false;
    bool copied = false;
    Carriage carriage;
  };

  void Append(const SentRange& sent_range, size_t packet_size, Time now, bool probe,
              uint64_t count = 1, Carriage carriage = {});
  void Settle(const Record& record, uint64_t packets);
  void AckRange(Range<PacketNumber> range, Time arrived, Duration ack_delay, SentRangeOwner& owner,
                Acked& acked);
  // Which of its packets are lost by `now`. It brings loss_deadline() forward for the rest.
  uint64_t Overdue(const Record& record, Duration slack, Time now);
  void LearnReordering(const Record& record, uint64_t late_bits, Time arrived);
  void Forget(Time now);

  Ring<Record> records_;
  size_t settled_ = 0;  // Records at the front with nothing in flight.
  PacketNumber next_number_;
  uint64_t bytes_in_flight_ = 0;

  PacketNumber largest_acked_;
  Duration largest_acked_took_{};
  Time loss_deadline_ = kNever;
  uint64_t reordering_packets_ = 0;
  Duration reordering_time_{};
  std::unique_ptr<Spray> spray_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_SENT_PACKETS_H_
