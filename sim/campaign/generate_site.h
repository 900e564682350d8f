#ifndef HOLDFAST_SIM_CAMPAIGN_GENERATE_SITE_H_
#define HOLDFAST_SIM_CAMPAIGN_GENERATE_SITE_H_

#include <cstdint>
#include <vector>

#include "base/random.h"
#include "sim/campaign/scenario.h"

namespace holdfast::sim {

// To some workloads, which last for `span` nanoseconds, it adds a firewall that forgets or rejects,
// or addresses that come and go.
void AddSiteTroubles(Random& random, uint64_t span, Setup& setup, std::vector<Step>& steps);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_GENERATE_SITE_H_
