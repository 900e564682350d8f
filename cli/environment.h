#ifndef HOLDFAST_CLI_ENVIRONMENT_H_
#define HOLDFAST_CLI_ENVIRONMENT_H_

#include <map>
#include <string>

#include "cli/arguments.h"
#include "cli/job_command.h"

namespace holdfast::cli {

using Variables = std::map<std::string, std::string>;

// Empty if the variable is not set.
std::string Inherited(const char* variable);

inline constexpr const char* kProviderFile = "libholdfast-fi.so";
// Its folder: beside the tool as that is installed or built, or else in FI_PROVIDER_PATH.
Result<std::string> FindProvider();
// For FI_PROVIDER_PATH: `folder`, and then the inherited ones that have no holdfast of their own,
// since the libfabric transport may need a provider from one.
std::string ProviderPath(const std::string& folder);

// What puts an MPI job on holdfast, on all its hosts, under Open MPI or MPICH. `settings` are
// FI_HOLDFAST_* variables to set beside those that are inherited and those from the arguments.
Result<Variables> JobEnvironment(const Arguments& arguments, const JobCommand& command,
                                 Variables settings);

// One word of a shell's command line.
std::string ShellWord(const std::string& text);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_ENVIRONMENT_H_
