#ifndef HOLDFAST_BASE_RATE_LIMIT_H_
#define HOLDFAST_BASE_RATE_LIMIT_H_

#include <algorithm>

#include "holdfast/time.h"

namespace holdfast {

// Allows a burst of events, and then one each interval.
class RateLimit {
 public:
  RateLimit(int burst, Duration interval) : allowance_(burst * interval), interval_(interval) {}

  [[nodiscard]] bool Allow(Time now) {
    if (paid_until_ + interval_ > now + allowance_) return false;
    paid_until_ = std::max(paid_until_, now) + interval_;
    return true;
  }

 private:
  Duration allowance_;
  Duration interval_;
  Time paid_until_;
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_RATE_LIMIT_H_
