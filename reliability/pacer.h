#ifndef HOLDFAST_RELIABILITY_PACER_H_
#define HOLDFAST_RELIABILITY_PACER_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "holdfast/time.h"

namespace holdfast {

// Spreads a window over its round trip, in bursts of up to a millisecond's worth. A path with a
// round trip well under that is held only by its window.
class Pacer {
 public:
  void SetRate(uint64_t bytes, Duration per) {
    nanoseconds_per_byte_ = static_cast<double>(per.count()) / static_cast<double>(bytes);
    allowance_ = kAllowance;
  }
  // Until the next SetRate(). Bursts then stay small enough for a shallow buffer or a policer.
  void Limit(double bytes_per_second) {
    constexpr double kBurst = 16 << 10;
    nanoseconds_per_byte_ = std::max(nanoseconds_per_byte_, 1e9 / bytes_per_second);
    allowance_ =
        std::min(kAllowance / 3, Duration(static_cast<int64_t>(kBurst * nanoseconds_per_byte_)));
  }

  // Once the allowance is spent, half of it must return before sending does: a trickle of single
  // packets would forfeit segmentation offload.
  Time release() const { return release_; }

  // The bytes that may be sent now without spending it.
  uint64_t Allowance(Time now) const {
    const auto left =
        static_cast<double>((allowance_ - (std::max(paid_until_, now) - now)).count());
    return static_cast<uint64_t>(
        std::clamp(left / std::max(nanoseconds_per_byte_, 1e-3), 0.0, 1e12));
  }

  void OnSent(size_t bytes, Time now) {
    const auto cost = static_cast<int64_t>(static_cast<double>(bytes) * nanoseconds_per_byte_);
    paid_until_ = std::max(paid_until_, now) + Duration(cost);
    if (paid_until_ - now > allowance_) release_ = paid_until_ - allowance_ / 2;
  }

 private:
  static constexpr Duration kAllowance = std::chrono::milliseconds(1);

  double nanoseconds_per_byte_ = 0;
  Duration allowance_ = kAllowance;
  Time paid_until_;
  Time release_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_PACER_H_
