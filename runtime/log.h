#ifndef HOLDFAST_RUNTIME_LOG_H_
#define HOLDFAST_RUNTIME_LOG_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/rate_limit.h"
#include "holdfast/time.h"

namespace holdfast {

// One domain's log. It takes a burst of lines and then one a second, and says how many it left out.
//
// Lines go to standard error at once. If the program has a callback, they wait for Take() instead,
// since that may be run neither under the lock nor by the background thread.
class Log {
 public:
  using Callback = std::function<void(const std::string&)>;

  explicit Log(Callback callback) : callback_(std::move(callback)), waits_(callback_) {}

  bool pending() const { return !waiting_.empty(); }

  void Add(std::string line, Time now);
  // For a line that reports a loss. It is exempt from the limit on the rate.
  void AddWithoutLimit(std::string line);

  std::vector<std::string> Take() { return std::exchange(waiting_, {}); }
  // Runs the callback, and needs no lock. A line at which it throws goes to standard error.
  void Deliver(std::span<const std::string> lines) const;

  // For exit(), by when whatever the callback uses may have been destroyed.
  void SwitchToStandardError();

 private:
  const Callback callback_;
  bool waits_;
  std::vector<std::string> waiting_;
  RateLimit limit_{64, std::chrono::seconds(1)};
  uint64_t left_out_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_LOG_H_
