#ifndef HOLDFAST_RUNTIME_ENDING_H_
#define HOLDFAST_RUNTIME_ENDING_H_

#include <optional>
#include <span>

#include "holdfast/status.h"
#include "holdfast/time.h"
#include "process/interruption.h"
#include "runtime/driver.h"
#include "runtime/platform.h"

namespace holdfast {

// Decides how long the closing of endpoints goes on, and logs what a long one waits for.
//
// It goes on until every peer has what it was sent, has closed or is lost. Only the caller's own
// timeout, SIGINT or SIGTERM cuts it short, unless it is plain that it would never end.
class Ending {
 public:
  Ending(Platform& platform, std::optional<Duration> timeout);

  // How long to make progress before asking GoesOn().
  Duration slice() const;
  // For when some of the endpoints have not closed yet.
  bool GoesOn(std::span<Driver* const> drivers);
  // Why it did not go on.
  Engine::GaveUp cause() const { return cause_; }

 private:
  bool IsDeadlocked(std::span<Driver* const> drivers, Time now);

  Platform& platform_;
  Time began_;
  Time deadline_;
  Time next_report_;
  Time deadlocked_since_ = kNever;
  std::optional<Interruption> interruption_;  // Not for the usual close, which is over at once.
  Engine::GaveUp cause_ = Engine::GaveUp::kAtTimeout;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_ENDING_H_
