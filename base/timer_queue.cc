#include "base/timer_queue.h"

#include <utility>

namespace holdfast {

void TimerQueue::Set(Timer& timer, Time deadline) {
  if (timer.position_ == Timer::kDisarmed) {
    if (deadline == kNever) return;
    heap_.emplace_back();
    Settle(heap_.size() - 1, {deadline, &timer});
  } else if (deadline != kNever) {
    Settle(timer.position_, {deadline, &timer});
  } else {
    const size_t hole = std::exchange(timer.position_, Timer::kDisarmed);
    const Entry last = heap_.back();
    heap_.pop_back();
    if (hole < heap_.size()) Settle(hole, last);
  }
}

Timer* TimerQueue::PopDue(Time now) {
  if (heap_.empty() || next() > now) return nullptr;
  Timer* timer = heap_.front().timer;
  Set(*timer, kNever);
  return timer;
}

// Moves the hole at `position` up or down to where `entry` belongs, and fills it.
void TimerQueue::Settle(size_t position, Entry entry) {
  while (position > 0 && entry.deadline < heap_[(position - 1) / 2].deadline) {
    Place(position, heap_[(position - 1) / 2]);
    position = (position - 1) / 2;
  }
  for (size_t child = 2 * position + 1; child < heap_.size(); child = 2 * position + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].deadline < heap_[child].deadline) ++child;
    if (entry.deadline <= heap_[child].deadline) break;
    Place(position, heap_[child]);
    position = child;
  }
  Place(position, entry);
}

void TimerQueue::Place(size_t position, Entry entry) {
  heap_[position] = entry;
  entry.timer->position_ = static_cast<uint32_t>(position);
}

}  // namespace holdfast
