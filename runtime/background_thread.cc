#include "runtime/background_thread.h"

#include <chrono>

#include "process/quiet_thread.h"

namespace holdfast {
namespace {

constexpr std::chrono::milliseconds kGlanceInterval{1};

}  // namespace

Status BackgroundThread::Start() {
  Result<std::thread> started = StartQuietThread("holdfast", [this] { Run(); });
  if (started.ok()) thread_ = std::move(*started);
  return started.status();
}

void BackgroundThread::Stop(const std::function<void()>& interrupt) {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  interrupt();
  thread_.join();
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
