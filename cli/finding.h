#ifndef HOLDFAST_CLI_FINDING_H_
#define HOLDFAST_CLI_FINDING_H_

#include <string>
#include <vector>

namespace holdfast::cli {

// One part of `holdfast info`.
struct Finding {
  std::vector<std::string> facts;
  std::vector<std::string> advice;  // What will hurt, and what to change.
  bool fatal = false;
};

// Whether the mpirun on the path belongs to a library that can load the provider.
Finding ExamineMpi();

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_FINDING_H_
