#ifndef HOLDFAST_OPERATIONS_STALL_TIMER_H_
#define HOLDFAST_OPERATIONS_STALL_TIMER_H_

#include <algorithm>

#include "connection/event_log.h"
#include "holdfast/time.h"

namespace holdfast {

// Says when a wait at a limit has lasted long enough to be logged.
class StallTimer {
 public:
  // True once for each stall.
  bool IsLong(bool stalled, Time now) {
    since_ = stalled ? std::min(since_, now) : kNever;
    if (!stalled || since_ == kLogged || now - since_ < EventLog::kLongWait) return false;
    since_ = kLogged;
    return true;
  }

 private:
  static constexpr Time kLogged{};

  Time since_ = kNever;
};

}  // namespace holdfast

#endif  // HOLDFAST_OPERATIONS_STALL_TIMER_H_
