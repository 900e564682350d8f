#ifndef HOLDFAST_SIM_CAMPAIGN_BUDGET_H_
#define HOLDFAST_SIM_CAMPAIGN_BUDGET_H_

#include <cstdint>

#include "holdfast/time.h"
#include "sim/campaign/ledger.h"
#include "sim/campaign/scenario.h"

namespace holdfast::sim {

// The most bytes that a run's endpoints may have sent between them, headers included.
// docs/simulation.md explains each part.
struct Budget {
  uint64_t total() const { return data + faults + upkeep; }

  uint64_t payload = 0;  // What the programs gave to be delivered. It is not part of the total.
  uint64_t data = 0;     // For that, with its framing, acks and resends.
  uint64_t faults = 0;   // For retries while nothing gets through.
  uint64_t upkeep = 0;   // For handshakes, closes and signs of life.
};

// For a run that has lasted `elapsed`. It is `disturbed` if a peer may have gone.
Budget BudgetOf(const Scenario& scenario, const Ledger& ledger, Duration elapsed, bool disturbed);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_BUDGET_H_
