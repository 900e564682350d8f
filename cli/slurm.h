#ifndef HOLDFAST_CLI_SLURM_H_
#define HOLDFAST_CLI_SLURM_H_

#include <string>
#include <vector>

#include "cli/environment.h"

namespace holdfast::cli {

// Slurm passes on the whole environment, unless --export says otherwise: on srun's command line, or
// on sbatch's, which leaves it in a variable. These add the job's variables to what that names.
void ExportThroughSlurm(Variables& variables);
void ExportThroughSlurm(const Variables& variables, std::vector<std::string>& command);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_SLURM_H_
