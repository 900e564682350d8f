#ifndef HOLDFAST_RUNTIME_BACKGROUND_THREAD_H_
#define HOLDFAST_RUNTIME_BACKGROUND_THREAD_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "holdfast/status.h"

namespace holdfast {

// Stands in for the program while it is away. As long as the program keeps making progress itself,
// the thread only glances at a counter each millisecond, and never competes for the domain's lock.
class BackgroundThread {
 public:
  // `stand_in` makes progress and sleeps, once. It returns false, having done neither, if a caller
  // is waiting in the domain; the thread then rests until Resume().
  explicit BackgroundThread(std::function<bool()> stand_in) : stand_in_(std::move(stand_in)) {}

  Status Start();
  // `interrupt` must make a `stand_in` that is running, or about to, return.
  void Stop(const std::function<void()>& interrupt);

  // Only one thread at a time may call this.
  void NoteActivity() {
    activity_.store(activity_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  void Resume();

 private:
  void Run();

  std::function<bool()> stand_in_;
  std::atomic<uint64_t> activity_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool resumed_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_BACKGROUND_THREAD_H_
