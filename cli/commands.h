#ifndef HOLDFAST_CLI_COMMANDS_H_
#define HOLDFAST_CLI_COMMANDS_H_

#include "cli/arguments.h"
#include "holdfast/status.h"

namespace holdfast::cli {

Status Send(const Arguments& arguments);
Status Recv(const Arguments& arguments);
Status Bench(const Arguments& arguments);
Status Env(const Arguments& arguments);
Status Info(const Arguments& arguments);
Status Sim(const Arguments& arguments);
Status Decode(const Arguments& arguments);
Status Explore(const Arguments& arguments);
// These give the exit status.
Result<int> Report(const Arguments& arguments);
Result<int> CheckLinks(const Arguments& arguments);
Result<int> RunJob(const Arguments& arguments);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_COMMANDS_H_
