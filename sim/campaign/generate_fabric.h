#ifndef HOLDFAST_SIM_CAMPAIGN_GENERATE_FABRIC_H_
#define HOLDFAST_SIM_CAMPAIGN_GENERATE_FABRIC_H_

#include <cstdint>
#include <vector>

#include "base/random.h"
#include "sim/campaign/scenario.h"

namespace holdfast::sim {

// Sometimes gives a scenario spines, marks, policers, slow processors and routes that change,
// within its first `span` nanoseconds. The steps are left unsorted.
void AddFabric(Random& random, uint64_t span, Setup& setup, std::vector<Step>& steps);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_GENERATE_FABRIC_H_
