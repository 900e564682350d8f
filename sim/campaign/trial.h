#ifndef HOLDFAST_SIM_CAMPAIGN_TRIAL_H_
#define HOLDFAST_SIM_CAMPAIGN_TRIAL_H_

#include <sys/types.h>

#include <functional>
#include <utility>

#include "holdfast/status.h"
#include "sim/campaign/play.h"

namespace holdfast::sim {

// One run in a process of its own, so that a crash or an endless loop is an outcome like any
// other, and several can run at once. Only a process with one thread may start one.
class Trial {
 public:
  static constexpr int kProcessorSeconds = 60;

  static Result<Trial> Start(const std::function<Outcome()>& run);

  Trial(Trial&& other) noexcept : child_(std::exchange(other.child_, 0)), report_(other.report_) {}
  Trial& operator=(Trial&&) = delete;
  // Ends the run, if it was not waited for.
  ~Trial();

  // Once only.
  Outcome Wait();

 private:
  Trial(pid_t child, int report) : child_(child), report_(report) {}

  pid_t child_;
  int report_;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_TRIAL_H_
