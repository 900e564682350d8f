#include "sim/campaign/generate_site.h"

namespace holdfast::sim {
namespace {

uint64_t While(Draft& draft) { return kMillisecond << draft.Below(12); }

// The program pauses, at some point, for longer than the firewall remembers.
void AddForgetting(Draft& draft) {
  draft.setup.forget = (600 + draft.Below(2000)) * kMillisecond;
  draft.setup.nat = draft.setup.hide_sources == 0 && draft.Chance(50) ? 1 : 0;
  const uint64_t from = draft.Moment();
  const uint64_t pause = draft.setup.forget + While(draft);
  for (Step& step : draft.steps) step.at += step.at >= from ? pause : 0;
}

void AddRejecting(Draft& draft) {
  draft.setup.distrust_icmp = draft.Chance(90) ? 1 : 0;
  for (uint64_t left = 1 + draft.Below(2); left > 0; --left) {
    draft.steps.push_back({.verb = Verb::kReject,
                           .at = draft.Chance(30) ? 0 : draft.Moment(),
                           .host = draft.Below(draft.setup.hosts),
                           .wait = While(draft)});
  }
}

void AddMoves(Draft& draft) {
  const uint64_t host = draft.Below(draft.setup.hosts);
  uint64_t at = draft.Moment();
  for (uint64_t left = 1 + draft.Below(4); left > 0; --left) {
    const uint64_t rail = draft.Below(draft.setup.rails);
    if (draft.Chance(60)) {
      draft.steps.push_back({.verb = Verb::kUnplug, .at = at, .host = host, .rail = rail});
      at += While(draft);
    }
    draft.steps.push_back(
        {.verb = Verb::kPlug, .at = at, .host = host, .rail = rail, .address = draft.Below(3)});
    at += draft.Moment() / 4;
  }
}

void AddLateRail(Draft& draft) {
  for (uint64_t host = 0; host < draft.setup.hosts; ++host)
    draft.steps.push_back(
        {.verb = Verb::kPlug, .at = draft.Moment(), .host = host, .rail = draft.setup.rails});
}

}  // namespace

void AddSiteTroubles(Draft& draft) {
  if (draft.Chance(8)) AddForgetting(draft);
  if (draft.Chance(8)) AddRejecting(draft);
  if (draft.Chance(10)) AddMoves(draft);
  if (draft.Chance(3)) AddLateRail(draft);
  if (draft.Chance(5)) draft.setup.distrust_icmp = 1;
}

}  // namespace holdfast::sim
