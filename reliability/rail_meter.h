#ifndef HOLDFAST_RELIABILITY_RAIL_METER_H_
#define HOLDFAST_RELIABILITY_RAIL_METER_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "holdfast/links.h"
#include "seq/range_set.h"
#include "seq/sequence_number.h"

namespace holdfast {

// Keeps one rail's counters. Nothing in the protocol depends on them.
//
// A gap in the packet numbers is remembered for a second, so that a packet that comes late leaves
// no trace of loss.
class RailMeter {
 public:
  LinkCounters& counters() { return counters_; }

  // Each is for packets of one size that have not arrived before. Only one at a time is late.
  void OnArrival(size_t size, Time arrived, uint64_t count = 1) {
    if (counters_.received == 0) first_heard_ = arrived;
    counters_.received += count;
    counters_.received_bytes += count * size;
  }
  void OnArrival(Range<PacketNumber> numbers, size_t size, Time arrived, Time now) {
    // Packets before the first were sent while this end was not ready, or the rail not known.
    if (counters_.received == 0) first_ = expected_ = numbers.begin;
    OnArrival(size, arrived, numbers.size());
    if (numbers.begin < expected_) return OnLate(numbers.begin, now);
    if (numbers.begin > expected_) OnGap({expected_, numbers.begin}, arrived, now);
    expected_ = numbers.end;
    last_arrival_ = arrived;
  }

  void OnRejected(Time now) {
    ++counters_.rejected;
    OnTrouble(now);
  }

  void OnLeft(Time now) {
    ++counters_.left;
    OnTrouble(now);
  }

  void OnStallEnded(Time since, Time now);

  // What a full queue drops at the end of a burst is found by probes, when all is calm again.
  void OnProbe() { calm_rounds_ = 0; }

  // A loss is found some time after the queue that caused it, so that must have been calm too.
  void OnRound(uint64_t delivered, uint64_t lost, bool calm) {
    calm_rounds_ = calm ? std::min(calm_rounds_ + 1, kCalmRounds) : 0;
    OnFates(delivered, lost);
  }
  void OnFates(uint64_t delivered, uint64_t lost) {
    if (calm_rounds_ < kCalmRounds) return;
    counters_.calm_delivered += delivered;
    counters_.calm_lost += lost;
  }

  LinkStatistics Read(Time now) const;

 private:
  static constexpr int kCalmRounds = 3;

  struct Gap {
    Range<PacketNumber> numbers;
    Time
        since;  // The last arrival before it, if it is an outage. Otherwise the one that showed it.
    Time found;
    bool outage;
  };

  void OnGap(Range<PacketNumber> numbers, Time arrived, Time now);
  void OnLate(PacketNumber number, Time now);
  // `sign` is 1 or -1.
  void Count(const Gap& gap, int sign);
  void Settle(Time now);
  void OnTrouble(Time time) {
    first_trouble_ = std::min(first_trouble_, time);
    last_trouble_ = last_trouble_ == kNever ? time : std::max(last_trouble_, time);
  }

  LinkCounters counters_;
  std::vector<Gap> open_;  // In order.
  PacketNumber first_;
  PacketNumber expected_;
  Time first_heard_ = kNever;
  Time last_arrival_ = kNever;
  Time first_trouble_ = kNever;
  Time last_trouble_ = kNever;
  int calm_rounds_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RAIL_METER_H_
