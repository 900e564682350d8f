#ifndef HOLDFAST_FAULTS_TALLY_H_
#define HOLDFAST_FAULTS_TALLY_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "holdfast/counters.h"

namespace holdfast {

// What one endpoint's fault rules have done.
struct FaultTally {
  void Count(size_t rule, uint64_t Counters::Injected::*counter) {
    if (fired[rule]++ == 0 && on_first_firing) on_first_firing(rule);
    ++(injected.*counter);
  }

  Counters::Injected injected;
  // For each rule: how often it fired, and how often all its conditions held, chance apart.
  std::vector<uint64_t> fired;
  std::vector<uint64_t> met = fired;
  std::function<void(size_t rule)> on_first_firing;
};

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_TALLY_H_
