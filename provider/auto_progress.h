#ifndef HOLDFAST_PROVIDER_AUTO_PROGRESS_H_
#define HOLDFAST_PROVIDER_AUTO_PROGRESS_H_

#include <condition_variable>
#include <mutex>
#include <thread>

#include "holdfast/status.h"
#include "provider/dispatcher.h"

namespace holdfast::provider {

// A thread that dispatches completions while the program makes no call. holdfast holds peers back
// when the events of their one-sided operations go unread. Most of those only raise a counter, and
// FI_PROGRESS_AUTO promises that they need no read.
class AutoProgress {
 public:
  explicit AutoProgress(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}
  AutoProgress(const AutoProgress&) = delete;
  AutoProgress& operator=(const AutoProgress&) = delete;
  ~AutoProgress();

  // Needs the domain's lock. It does nothing the second time.
  Status Start();

 private:
  void Run();

  Dispatcher& dispatcher_;
  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_AUTO_PROGRESS_H_
