// The flags of each command.

#ifndef HOLDFAST_CLI_FLAGS_H_
#define HOLDFAST_CLI_FLAGS_H_

#include <vector>

#include "cli/arguments.h"

namespace holdfast::cli {

std::vector<Flag> ConnectionFlags();
std::vector<Flag> BenchFlags();
std::vector<Flag> RunFlags();
std::vector<Flag> ExploreFlags();
std::vector<Flag> EnvFlags();
std::vector<Flag> SimFlags();
std::vector<Flag> ReportFlags();
std::vector<Flag> CheckFlags();
std::vector<Flag> OnlyHelp();

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_FLAGS_H_
