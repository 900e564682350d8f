#ifndef HOLDFAST_SIM_CAMPAIGN_GENERATE_FABRIC_H_
#define HOLDFAST_SIM_CAMPAIGN_GENERATE_FABRIC_H_

#include "sim/campaign/draft.h"

namespace holdfast::sim {

// Sometimes adds spines, marks, policers, slow processors and routes that change.
void AddFabric(Draft& draft);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_GENERATE_FABRIC_H_
