#ifndef HOLDFAST_SIM_CAMPAIGN_THROUGHPUT_H_
#define HOLDFAST_SIM_CAMPAIGN_THROUGHPUT_H_

#include <cstdint>

#include "holdfast/time.h"
#include "sim/campaign/scenario.h"

namespace holdfast::sim {

// What host 0 must be able to send to host 1 once all is calm. docs/simulation.md explains it.
struct ThroughputTest {
  uint64_t warm_up = 0;  // Bytes that are sent first, and not timed.
  uint64_t size = 0;
  Duration allowed{};
};

// `latency` is that of the routes that the run has ended with.
ThroughputTest ThroughputTestFor(const Scenario& scenario, Duration latency);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_THROUGHPUT_H_
