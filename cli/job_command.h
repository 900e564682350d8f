#ifndef HOLDFAST_CLI_JOB_COMMAND_H_
#define HOLDFAST_CLI_JOB_COMMAND_H_

#include <string>
#include <vector>

#include "holdfast/status.h"

namespace holdfast::cli {

// What `holdfast run` can tell of a job before it starts: from the words of its command and of the
// scripts that it names, and from the libraries of the programs among those.
struct JobCommand {
  // Fails, with the cause and the cure, if the job is known to go round holdfast.
  static Result<JobCommand> Examine(const std::vector<std::string>& words);

  // MPICH can be made to choose holdfast only by hiding every other provider from its process.
  bool may_be_mpich = true;
  // It asks for Open MPI's fault tolerance, ULFM.
  bool survives_deaths = false;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_JOB_COMMAND_H_
