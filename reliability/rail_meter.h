#ifndef HOLDFAST_RELIABILITY_RAIL_METER_H_
#define HOLDFAST_RELIABILITY_RAIL_METER_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/deadline.h"
#include "holdfast/links.h"
#include "seq/range_set.h"
#include "seq/sequence_number.h"

namespace holdfast {

// Keeps one rail's counters. Nothing in the protocol depends on them.
class RailMeter {
 public:
  LinkCounters& counters() { return counters_; }

  // Each is for packets of one size that have not arrived before. Only one at a time is late.
  void OnArrival(size_t size, Time arrived, uint64_t count = 1) {
    if (counters_.received == 0) first_heard_ = arrived;
    counters_.received += count;
    counters_.received_bytes += count * size;
  }
  void OnArrival(Range<PacketNumber> numbers, size_t size, Time arrived) {
    OnArrival(size, arrived, numbers.size());
    const PacketNumber number = numbers.begin;
    if (number < expected_) {
      ++counters_.reordered;
      counters_.missing -= std::min<uint64_t>(counters_.missing, 1);
      counters_.outage_missing = std::min(counters_.outage_missing, counters_.missing);
      return;
    }
    if (number > expected_) OnGap(number - expected_, arrived);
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

  void OnStallEnded(Time since, Time now) {
    if (since < now) counters_.stalled_us += Microseconds(now - since);
  }

  // What a full queue drops at the end of a burst is found by probes, when all is calm again.
  void OnProbe() { calm_rounds_ = 0; }

  // A loss is found some time after the queue that caused it, so that must have been calm too.
  void OnRound(uint64_t delivered, uint64_t lost, bool calm) {
    calm_rounds_ = calm ? std::min(calm_rounds_ + 1, kCalmRounds) : 0;
    if (calm_rounds_ < kCalmRounds) return;
    counters_.calm_delivered += delivered;
    counters_.calm_lost += lost;
  }

  LinkStatistics Read() const {
    return {.first_heard = first_heard_,
            .first_trouble = first_trouble_,
            .last_trouble = last_trouble_,
            .counters = counters_};
  }

 private:
  // A sender that hears nothing has probed this often by then. Chance loses no such run.
  static constexpr Duration kOutage = std::chrono::milliseconds(30);
  static constexpr uint64_t kOutagePackets = 8;
  static constexpr int kCalmRounds = 3;

  static uint64_t Microseconds(Duration time) { return time / std::chrono::microseconds(1); }

  void OnGap(uint64_t packets, Time arrived) {
    counters_.missing += packets;
    ++counters_.gaps;
    if (packets == 1) ++counters_.singles;
    if (packets >= kOutagePackets && arrived >= After(last_arrival_, kOutage)) {
      ++counters_.outages;
      counters_.outage_us += Microseconds(arrived - last_arrival_);
      counters_.outage_missing += packets;
      OnTrouble(last_arrival_);
    }
    OnTrouble(arrived);
  }

  void OnTrouble(Time now) {
    first_trouble_ = std::min(first_trouble_, now);
    last_trouble_ = now;
  }

  LinkCounters counters_;
  PacketNumber expected_;
  Time first_heard_ = kNever;
  Time last_arrival_ = kNever;
  Time first_trouble_ = kNever;
  Time last_trouble_ = kNever;
  int calm_rounds_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RAIL_METER_H_
