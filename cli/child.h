// Runs a command so that signals act on it as they would without the tool in between.
//
// The command stays in the tool's process group, so a terminal and a shell treat the two as one
// job. The tool passes on each signal that did not reach the command too, stops when the command
// stops, and takes the command with it if it is killed.

#ifndef HOLDFAST_CLI_CHILD_H_
#define HOLDFAST_CLI_CHILD_H_

#include <csignal>
#include <string>
#include <vector>

#include "cli/environment.h"

namespace holdfast::cli {

// Makes a failure to write an error, to be reported, and not a signal. Call it once, at the start.
// A command still gets these signals as the tool inherited them.
void IgnoreWriteSignals();

// Blocks every signal while it lives.
class BlockedSignals {
 public:
  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

  const sigset_t& earlier_mask() const { return earlier_mask_; }

 private:
  sigset_t earlier_mask_{};
};

// As execvp() takes them, with a null at the end.
std::vector<char*> Pointers(std::vector<std::string>& words);

// Runs a command with these variables added to its environment, and gives its wait status.
Result<int> RunChild(std::vector<std::string> words, const Variables& variables,
                     const BlockedSignals& blocked);

// Ends the tool as this signal ended the command: a shell leaves a loop only if its child died of
// the interrupt. It returns in the first process of a container, which cannot signal itself.
void DieOf(int signal);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_CHILD_H_
