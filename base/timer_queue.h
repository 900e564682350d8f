#ifndef HOLDFAST_BASE_TIMER_QUEUE_H_
#define HOLDFAST_BASE_TIMER_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "holdfast/time.h"

namespace holdfast {

// Derive from this to have one deadline in a TimerQueue. Disarm it before it is destroyed.
class Timer {
 private:
  friend class TimerQueue;
  static constexpr uint32_t kDisarmed = UINT32_MAX;
  uint32_t position_ = kDisarmed;
};

// A heap of deadlines that can be moved in place, as a peer's is after nearly every datagram.
// A disarmed timer costs nothing.
class TimerQueue {
 public:
  // kNever disarms.
  void Set(Timer& timer, Time deadline);

  Time next() const { return heap_.empty() ? kNever : heap_.front().deadline; }

  // Disarms and returns the earliest timer, if it is due.
  Timer* PopDue(Time now);

 private:
  struct Entry {
    Time deadline;
    Timer* timer;
  };

  void Settle(size_t position, Entry entry);
  void Place(size_t position, Entry entry);

  std::vector<Entry> heap_;
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_TIMER_QUEUE_H_
