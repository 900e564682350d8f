#ifndef HOLDFAST_CLI_SIGNAL_RELAY_H_
#define HOLDFAST_CLI_SIGNAL_RELAY_H_

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "cli/witness.h"
#include "process/descriptor.h"

namespace holdfast::cli {

// Passes on to the command, in order, those of the tool's signals that did not reach it too.
//
// A witness in the tool's process group gets whatever is sent to that group. One in a group of its
// own gets only what is sent to every process of the job. It speaks for a command that has left the
// group, as `timeout` does. A batch system signals the processes one after another, so each signal
// is held for a tenth of a second, to see whether the witnesses get it too.
//
// Every signal must be blocked for as long as the relay lives.
class SignalRelay {
 public:
  static Result<SignalRelay> Start(pid_t command, const std::vector<std::string>& words);

  // Takes the signals that have come, and passes on those that are due. Returns whether it did
  // either, in which case the command's state may have changed.
  bool TakeSignals();
  // Sleeps until there may be more to do.
  void Wait(bool briefly) const;
  // Whether no signal is being held.
  bool idle() const { return held_.empty(); }

  // Call it before the tool stops, since someone may continue or kill the command alone.
  void ContinueToolWithCommand() const { outside_.ContinueToolWith(command_); }

  // Call it once the command has ended. Takes the signals that were meant for the command, so that
  // they do not end the tool.
  void Finish();

 private:
  struct Held {
    signalfd_siginfo signal;
    Witness::Clock::time_point since;
    bool to_group = false;
    bool to_all = false;
  };

  SignalRelay(pid_t command, Descriptor signals, Witness inside, Witness outside)
      : command_(command),
        signals_(std::move(signals)),
        inside_(std::move(inside)),
        outside_(std::move(outside)) {}

  bool ReadSignals(size_t first_new);
  void PassOn(const Held& held) const;

  pid_t command_;
  Descriptor signals_;
  Witness inside_;
  Witness outside_;
  std::deque<Held> held_;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_SIGNAL_RELAY_H_
