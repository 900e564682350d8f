#ifndef HOLDFAST_CHECK_JUDGE_H_
#define HOLDFAST_CHECK_JUDGE_H_

#include <span>
#include <string>

#include "check/messages.h"
#include "check/plan.h"
#include "report/topology.h"
#include "report/verdict.h"

namespace holdfast::check {

// Names what is bad. A pair that has no measurement is left out. The hosts that are `cut_off`
// offered no port at all.
report::Findings Judge(const Plan& plan, std::span<const std::string> cut_off,
                       std::span<const Measurement> measurements, const report::Topology& topology);

}  // namespace holdfast::check

#endif  // HOLDFAST_CHECK_JUDGE_H_
