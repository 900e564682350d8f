#include "sim/campaign/generate_fabric.h"

#include <algorithm>

namespace holdfast::sim {
namespace {

// Slow and short enough that filling the path takes little time to simulate.
void Measure(Draft& draft) {
  draft.setup.measure = 1;
  draft.setup.megabits = 100;
  draft.setup.latency = std::min(draft.setup.latency, (1 + draft.Below(5)) * kMillisecond);
  draft.steps.push_back({.peer = 1, .size = 300'000});
  draft.steps.push_back({.verb = Verb::kReceive, .host = 1, .peer = 0, .size = 300'000});
}

void AddSpines(Draft& draft) {
  draft.setup.spines = 1 + draft.Below(8);
  draft.setup.leaf_hosts = 1 + draft.Below(2);
  if (draft.Chance(70)) draft.setup.spine_megabits = draft.setup.megabits / (1 + draft.Below(4));
  for (uint64_t left = draft.Below(4); left > 0; --left) {
    Step step{.verb = Verb::kImpair,
              .at = draft.Moment(),
              .which = draft.Below(draft.setup.spines),
              .wait = kMillisecond << draft.Below(11)};
    if (draft.Chance(70)) step.loss = draft.Chance(50) ? 100 : 1 + draft.Below(30);
    if (draft.Chance(30)) step.megabits = draft.setup.megabits / 20;
    if (draft.Chance(30)) step.delay = 50 * kMicrosecond << draft.Below(8);
    draft.steps.push_back(step);
  }
}

}  // namespace

void AddFabric(Draft& draft) {
  const bool measured = draft.Chance(6);
  if (measured) Measure(draft);
  if (draft.Chance(measured ? 40 : 20)) AddSpines(draft);
  if (draft.Chance(20))
    draft.setup.mark = std::min(draft.setup.queue / 2, uint64_t{16'000} << draft.Below(4));
  if (draft.Chance(measured ? 20 : 5))
    draft.setup.policed_megabits = draft.setup.megabits / (2 + draft.Below(3));
  if (draft.Chance(10)) draft.setup.per_datagram = 250 << draft.Below(8);
  // Less than this would pass for a short queue, and could slow nothing.
  const uint64_t detour = std::max(draft.setup.latency, measured ? 2 * kMillisecond : 0);
  for (uint64_t left = draft.Chance(measured ? 60 : 10) ? 1 + draft.Below(2) : 0; left > 0;
       --left) {
    draft.steps.push_back(
        {.verb = Verb::kReroute, .at = draft.Moment(), .delay = detour * draft.Below(5) / 4});
  }
}

}  // namespace holdfast::sim
