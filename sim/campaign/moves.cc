#include "sim/campaign/moves.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <set>

#include "sim/world.h"

namespace holdfast::sim {
namespace {

constexpr size_t kMostHosts = 64;
// A flow must stay open for long enough that an answer, or the next probe, finds it so.
constexpr Duration kLeastMemory = std::chrono::milliseconds(500);

// By rail, for those that change: the address that each ends with, if any.
std::map<uint64_t, std::optional<uint64_t>> FinalAddresses(const Scenario& scenario, size_t host) {
  std::map<uint64_t, std::optional<uint64_t>> final;
  for (const Step& step : scenario.steps) {
    if (step.moves() && step.host == host && step.rail < scenario.setup.rails)
      final[step.rail] = step.verb == Verb::kPlug ? std::optional(step.address) : std::nullopt;
  }
  return final;
}

}  // namespace

std::string AddressOf(const Setup& setup, size_t host, size_t rail, size_t choice) {
  host += choice * kMostHosts;
  return setup.one_subnet != 0 ? World::AddressOf(host + 256 * rail, 0)
                               : World::AddressOf(host, rail);
}

bool LeavesPublishedAddresses(const Scenario& scenario, size_t host) {
  const auto final = FinalAddresses(scenario, host);
  return final.size() == scenario.setup.rails &&
         std::ranges::none_of(final, [](const auto& rail) { return rail.second == 0; });
}

bool SiteMaySever(const Scenario& scenario) {
  const Setup& setup = scenario.setup;
  std::set<uint64_t> movers;
  bool names_anew = false;
  for (const Step& step : scenario.steps) {
    if (step.verb == Verb::kReject && setup.distrust_icmp == 0) return true;
    if (step.moves() && step.rail < setup.rails) movers.insert(step.host);
    names_anew = names_anew || step.verb == Verb::kRestart || step.alias > 0;
  }
  if (setup.forget != 0 && (Duration(setup.forget) < kLeastMemory + 4 * scenario.latency() ||
                            (setup.nat != 0 && setup.hide_sources != 0)))
    return true;
  if (movers.empty()) return false;
  const auto final = FinalAddresses(scenario, *movers.begin());
  const bool left_with_none =
      final.size() == setup.rails &&
      std::ranges::none_of(final, [](const auto& rail) { return rail.second.has_value(); });
  return movers.size() > 1 || left_with_none || names_anew || setup.forget != 0 ||
         scenario.has_lasting_faults();
}

}  // namespace holdfast::sim
