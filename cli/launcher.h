#ifndef HOLDFAST_CLI_LAUNCHER_H_
#define HOLDFAST_CLI_LAUNCHER_H_

#include <cstddef>
#include <string>
#include <vector>

#include "holdfast/status.h"

namespace holdfast::cli {

// Whether the word names mpirun or the like, or srun.
bool IsLauncher(const std::string& word);

// Where in a command the first launcher and its own flags are, with their values. The arguments of
// the programs that it starts are not among them.
std::vector<size_t> LauncherWords(const std::vector<std::string>& command);

// Fails, with the cause and the cure, if those would take the job round holdfast.
Status CheckLauncher(const std::vector<std::string>& command);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_LAUNCHER_H_
