#ifndef HOLDFAST_SIM_CAMPAIGN_DRAFT_H_
#define HOLDFAST_SIM_CAMPAIGN_DRAFT_H_

#include <cstdint>
#include <vector>

#include "base/random.h"
#include "sim/campaign/scenario.h"

namespace holdfast::sim {

// Times are in nanoseconds, as in a Step.
inline constexpr uint64_t kMicrosecond = 1000;
inline constexpr uint64_t kMillisecond = 1000 * kMicrosecond;

// A scenario while the generators draw it.
//
// Compilers evaluate arguments and operands in different orders, so no expression may draw twice,
// except within braces or across ?:, && and ||.
struct Draft {
  explicit Draft(uint64_t seed) : random(seed) { setup.seed = seed; }

  bool Chance(uint64_t percent) { return random.Below(100) < percent; }
  uint64_t Below(uint64_t bound) { return random.Below(bound); }
  uint64_t Moment() { return random.Below(span) / kMicrosecond * kMicrosecond; }

  Random random;
  uint64_t span = 0;  // How long the workload lasts.
  Setup setup;
  std::vector<Step> steps;  // Not yet sorted.
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_DRAFT_H_
