#ifndef HOLDFAST_CLI_CHILD_H_
#define HOLDFAST_CLI_CHILD_H_

#include <string>
#include <vector>

#include "cli/environment.h"

namespace holdfast::cli {

// Runs a command with these variables added to its environment, passes signals on to it, and gives
// its wait status. It leaves those signals blocked, so that the caller can finish.
Result<int> RunChild(std::vector<std::string> words, const Variables& variables);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_CHILD_H_
