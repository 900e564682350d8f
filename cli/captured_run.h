#ifndef HOLDFAST_CLI_CAPTURED_RUN_H_
#define HOLDFAST_CLI_CAPTURED_RUN_H_

#include <string>

#include "cli/child.h"
#include "cli/job.h"
#include "holdfast/time.h"

namespace holdfast::cli {

struct RunEnd {
  bool failed() const { return hung || wait_status != 0; }
  // Such as "exits with 1" or "hangs".
  std::string InWords() const;

  int wait_status = 0;
  bool hung = false;
  int interruption = 0;  // The signal with which someone has asked the tool to stop.
  Duration took{};
};

// Runs a command with no input, and with its output in a file. It has a process group of its own,
// which is ended when the command ends, when `limit` has passed, or when the tool is asked to stop.
Result<RunEnd> RunCaptured(Launch launch, const std::string& output, Duration limit,
                           const BlockedSignals& blocked);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_CAPTURED_RUN_H_
