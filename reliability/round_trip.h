#ifndef HOLDFAST_RELIABILITY_ROUND_TRIP_H_
#define HOLDFAST_RELIABILITY_ROUND_TRIP_H_

#include <algorithm>
#include <chrono>

#include "holdfast/time.h"

namespace holdfast {

// Smooths round-trip samples with the gains of RFC 6298. The samples leave out the time that a
// packet and its ack waited at either host, so this describes the path, not the programs.
class RoundTrip {
 public:
  void Add(Duration sample) {
    if (!measured_) {
      measured_ = true;
      smoothed_ = sample;
      variation_ = sample / 2;
      return;
    }
    variation_ += (std::chrono::abs(smoothed_ - sample) - variation_) / 4;
    smoothed_ += (sample - smoothed_) / 8;
  }

  // A process that is stopped between reading the clock and sending makes a sample as long as its
  // pause, and the next probe would wait as long. A path that is really slower shows it again.
  Duration Plausible(Duration sample) const {
    return std::min<Duration>(sample, 4 * smoothed_ + std::chrono::milliseconds(100));
  }

  Duration smoothed() const { return smoothed_; }
  // The next sample replaces all before it.
  void Outdate() { measured_ = false; }

  // How long an ack can be expected to take. On a very steady path the variation decays to nothing,
  // hence the floor of a quarter of a round trip.
  Duration timeout() const { return smoothed_ + std::max(4 * variation_, smoothed_ / 4); }

 private:
  // A low first guess costs a few small probes on a long path; a high one would cost every short
  // path its first recovery.
  Duration smoothed_ = std::chrono::microseconds(500);
  Duration variation_ = smoothed_ / 4;
  bool measured_ = false;
};

// The wait before the next try, after `failures` of them: half as long again each time. The cap
// lets traffic resume soon after a repair, and rises once an outage has lasted for half a minute.
inline Duration BackOff(Duration first, int failures) {
  constexpr int kPatientAfter = 400;
  const Duration cap = std::chrono::milliseconds(failures < kPatientAfter ? 80 : 400);
  Duration wait = first;
  for (int i = 0; i < failures && wait < cap; ++i) wait += wait / 2;
  return std::max(first, std::min(wait, cap));
}

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_ROUND_TRIP_H_
