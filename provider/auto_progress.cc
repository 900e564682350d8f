#include "provider/auto_progress.h"

#include <chrono>
#include <new>
#include <utility>

#include "process/quiet_thread.h"

namespace holdfast::provider {
namespace {

// Peers cannot fill the queue in this time.
constexpr std::chrono::milliseconds kInterval{100};

}  // namespace

AutoProgress::~AutoProgress() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_.notify_one();
  thread_.join();
}

Status AutoProgress::Start() {
  if (thread_.joinable()) return {};
  Result<std::thread> started = StartQuietThread("holdfast-events", [this] { Run(); });
  if (started.ok()) thread_ = std::move(*started);
  return started.status();
}

void AutoProgress::Run() {
  for (std::unique_lock own(mutex_);
       !stop_.wait_for(own, kInterval, [this] { return stopping_; });) {
    const Dispatcher::Lock lock = dispatcher_.Enter();
    try {
      dispatcher_.Drain();
    } catch (const std::bad_alloc&) {
      return;  // The program's next call meets the same.
    }
  }
}

}  // namespace holdfast::provider
