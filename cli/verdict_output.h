// What `holdfast report` and `holdfast check` have in common.

#ifndef HOLDFAST_CLI_VERDICT_OUTPUT_H_
#define HOLDFAST_CLI_VERDICT_OUTPUT_H_

#include "cli/arguments.h"
#include "report/topology.h"
#include "report/verdict.h"

namespace holdfast::cli {

inline constexpr int kSuspectFound = 3;

// Of all the --topology files.
Result<report::Topology> ReadTopology(const Arguments& arguments);
// An error if flags ask for more than one form on standard output.
Status CheckOneForm(const Arguments& arguments);
// As text, as `json`, or as a list of hosts.
Status PrintFindings(const Arguments& arguments, const report::Findings& findings,
                     const report::Json& json);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_VERDICT_OUTPUT_H_
