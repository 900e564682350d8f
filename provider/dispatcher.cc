#include "provider/dispatcher.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <span>

#include "provider/info.h"

namespace holdfast::provider {

bool Dispatcher::Poll() {
  // It stays set if anything below throws, since the rest of the batch is then lost.
  if (std::exchange(out_of_memory_, true)) throw std::bad_alloc();
  owes_poll_ = false;
  chores_wait_ = false;
  for (Chore* chore : chores_) chores_wait_ = chore->Poll() || chores_wait_;
  const size_t count = queue_.Read(batch_);
  for (const Completion& completion : std::span(batch_).first(count)) {
    static_cast<Handler*>(completion.user_data)->Handle(completion);
  }
  out_of_memory_ = false;
  return count == batch_.size();
}

void Dispatcher::DrainBeforeClose() noexcept {
  try {
    Drain();
  } catch (const std::bad_alloc&) {
    return;
  }
}

void Dispatcher::CountRemoteEntries(ptrdiff_t change) {
  const bool was_full = remote_entries_ >= kMaxOperations;
  remote_entries_ += change;
  if ((remote_entries_ >= kMaxOperations) != was_full)
    queue_.SetBacklog(was_full ? 0 : kMaxOperations);
}

bool Dispatcher::WaitUntil(Lock& lock, int timeout_ms, absl::FunctionRef<bool()> done) {
  if (owes_poll_) Poll();
  if (done()) return true;
  const auto now = std::chrono::steady_clock::now;
  const Time give_up = timeout_ms < 0 ? kNever : now() + std::chrono::milliseconds(timeout_ms);
  for (Poll(); !done(); Poll()) {
    Duration left = give_up - now();
    if (left <= Duration::zero()) return false;
    if (chores_wait_) left = std::min<Duration>(left, std::chrono::milliseconds(1));
    if (waiters_.has_leader()) {
      waiters_.Follow(lock, give_up);
    } else {
      waiters_.Lead(lock, [&] { queue_.Read({}, left); });
    }
  }
  return true;
}

void Dispatcher::Notify() {
  if (waiters_.has_leader()) queue_.Wake();  // Its return wakes the followers.
}

}  // namespace holdfast::provider
