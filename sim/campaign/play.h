#ifndef HOLDFAST_SIM_CAMPAIGN_PLAY_H_
#define HOLDFAST_SIM_CAMPAIGN_PLAY_H_

#include <bitset>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "faults/parser.h"
#include "holdfast/counters.h"
#include "sim/campaign/oracle.h"
#include "sim/campaign/scenario.h"
#include "sim/world.h"

namespace holdfast::sim {

struct Totals {
  void Add(const Totals& other);

  uint64_t delivered = 0;  // Messages whose bytes were checked.
  Duration simulated{};
  uint64_t digest = 0;  // Of every datagram and completion.
  Counters counters;
  std::bitset<kMaxFaultRules> fired;  // For each fault rule, from the last backwards.
};

struct Outcome {
  Totals totals;
  std::optional<Breach> breach;
  std::vector<std::string> log;
};

// Runs a scenario's steps under its faults. Then it has everything received, and gives the run a
// fair time to finish. `prepare` may tamper with the world before anything happens in it.
Outcome Play(const Scenario& scenario, const std::function<void(World&)>& prepare = nullptr);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_PLAY_H_
