#ifndef HOLDFAST_SIM_CAMPAIGN_GENERATE_SITE_H_
#define HOLDFAST_SIM_CAMPAIGN_GENERATE_SITE_H_

#include "sim/campaign/draft.h"

namespace holdfast::sim {

// Sometimes adds a firewall that forgets or rejects, or addresses that come and go.
void AddSiteTroubles(Draft& draft);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_GENERATE_SITE_H_
