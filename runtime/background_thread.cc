#include "runtime/background_thread.h"

#include <chrono>
#include <csignal>

#include "base/text.h"

namespace holdfast {
namespace {

constexpr std::chrono::milliseconds kGlanceInterval{1};

}  // namespace

Status BackgroundThread::Start() {
  // A new thread inherits its creator's mask, so it never has a moment in which to take a signal.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const auto run = [](void* self) -> void* {
    static_cast<BackgroundThread*>(self)->Run();
    return nullptr;
  };
  const int error = pthread_create(&thread_, nullptr, run, this);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error != 0) return SystemError("cannot start the background thread", error);
  started_ = true;
  pthread_setname_np(thread_, "holdfast");
  return {};
}

void BackgroundThread::Stop(const std::function<void()>& interrupt) {
  if (!std::exchange(started_, false)) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  interrupt();
  pthread_join(thread_, nullptr);
}

void BackgroundThread::Resume() {
  const std::lock_guard lock(mutex_);
  resumed_ = true;
  changed_.notify_one();
}

void BackgroundThread::Run() {
  uint64_t seen = 0;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const uint64_t activity = activity_.load(std::memory_order_relaxed);
    if (activity != std::exchange(seen, activity)) {
      changed_.wait_for(lock, kGlanceInterval, [this] { return stopping_; });
      continue;
    }
    resumed_ = false;
    lock.unlock();
    const bool needed = stand_in_();
    lock.lock();
    if (!needed) changed_.wait(lock, [this] { return resumed_ || stopping_; });
  }
}

}  // namespace holdfast
