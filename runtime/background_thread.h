#ifndef HOLDFAST_RUNTIME_BACKGROUND_THREAD_H_
#define HOLDFAST_RUNTIME_BACKGROUND_THREAD_H_

#include <atomic>
#include <functional>
#include <thread>
#include <utility>

#include "holdfast/status.h"
#include "holdfast/time.h"
#include "process/descriptor.h"

namespace holdfast {

// A thread that runs `stand_in` whenever its alarm goes off. The alarm is the kernel's, so a
// program that keeps putting it off never has the thread run on its core.
class BackgroundThread {
 public:
  explicit BackgroundThread(std::function<void()> stand_in) : stand_in_(std::move(stand_in)) {}

  // The alarm first goes off at once.
  Status Start();
  // `interrupt` must make a `stand_in` that is running, or about to, see stopping().
  void Stop(const std::function<void()>& interrupt);
  bool stopping() const { return stopping_; }

  // Replaces the alarm. It does nothing unless the thread was started.
  void SetAlarm(Time time) const;

 private:
  void Run();

  std::function<void()> stand_in_;
  Descriptor alarm_;  // A timerfd.
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_BACKGROUND_THREAD_H_
