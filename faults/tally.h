#ifndef HOLDFAST_FAULTS_TALLY_H_
#define HOLDFAST_FAULTS_TALLY_H_

#include <cstdint>
#include <vector>

#include "holdfast/counters.h"

namespace holdfast {

// What one endpoint's fault rules have done.
struct FaultTally {
  void Count(size_t rule, uint64_t Counters::Injected::*counter) {
    ++fired[rule];
    ++(injected.*counter);
  }

  Counters::Injected injected;
  std::vector<uint64_t> fired;  // For each rule.
};

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_TALLY_H_
