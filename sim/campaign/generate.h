#ifndef HOLDFAST_SIM_CAMPAIGN_GENERATE_H_
#define HOLDFAST_SIM_CAMPAIGN_GENERATE_H_

#include <cstdint>

#include "sim/campaign/scenario.h"

namespace holdfast::sim {

inline constexpr size_t kMaxGeneratedRules = 32;

// The scenario of a seed. Each kind of fault and of step is left out of some scenarios altogether,
// since one that is always present hides what happens without it. Its faults either end, or leave
// a path that works.
Scenario Generate(uint64_t seed);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_GENERATE_H_
