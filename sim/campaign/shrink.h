#ifndef HOLDFAST_SIM_CAMPAIGN_SHRINK_H_
#define HOLDFAST_SIM_CAMPAIGN_SHRINK_H_

#include <functional>

#include "sim/campaign/scenario.h"

namespace holdfast::sim {

// A scenario with fewer steps and faults, and plainer numbers, that still `fails`. No single such
// change to the result keeps it failing.
Scenario Shrink(Scenario scenario, const std::function<bool(const Scenario&)>& fails);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_SHRINK_H_
