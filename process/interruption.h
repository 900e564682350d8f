#ifndef HOLDFAST_PROCESS_INTERRUPTION_H_
#define HOLDFAST_PROCESS_INTERRUPTION_H_

#include <csignal>

#include "holdfast/time.h"

namespace holdfast {

// Tells a long wait that the process has been asked to end, by SIGINT or SIGTERM. No other signal
// counts, so a profiler's timer or a child's exit cannot cut a wait short.
//
// A signal that the program leaves to the system ends the process, and one that it ignores is
// ignored. One that it handles may go to any thread, so while an Interruption exists the program's
// handler is called through one of ours, which takes note. One that it blocks is seen as pending.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  // A signal that ended another wait in the last two seconds counts too, so that one is enough for
  // a program with several endpoints.
  bool happened() const;

 private:
  Time counts_from_;
  sigset_t pending_at_start_;
};

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_INTERRUPTION_H_
