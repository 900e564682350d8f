#ifndef HOLDFAST_CLI_CHECK_AGENT_H_
#define HOLDFAST_CLI_CHECK_AGENT_H_

#include "holdfast/status.h"

namespace holdfast::cli {

// One host's part in `holdfast check`. Each line in either direction is a JSON object with the
// agent's random "agent", since srun gives all agents one input and one output. Lines are short,
// since it may break long ones.
//
//   the agent:  a "port" for each interface; then "ready", with its host; or "error"
//   the check:  a "flow" for each that the agent sends or receives; then "go" to all, with a token
//   the agent:  "sent", when it has no more to send
//   the check:  "stop", once all have said so
//   the agent:  a "measurement" for each flow that it received; then "done"
Status ServeCheck();

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_CHECK_AGENT_H_
