#include "report/suspects.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "report/causes.h"
#include "report/evidence.h"
#include "report/localize.h"

namespace holdfast::report {

namespace {

constexpr size_t kMaxSuspects = 20;
constexpr double kLossToTell = 0.01;
// A path that would have lost this many, and lost none, speaks against a fault.
constexpr double kTellingLosses = 4;
constexpr double kDeviations = 2;
// A routed path's rate also depends on how its traffic was spread over the routes. So however many
// events it had, that rate is taken to be only as exact as this many would make it.
constexpr double kMostRoutedEvents = 32;
// A complaint of the device's own counts for this much.
constexpr double kDeviceWeight = 20;

// What a sound link may show, for each packet; or for an outage, an MTU or a speed, for each path.
double UsualRateOf(Cause cause) {
  switch (cause) {
    case Cause::kLoss:
      return kUsualLoss;
    case Cause::kSpeed:
      return 0.01;  // A busy host can make one measurement slow.
    case Cause::kCorruption:
      return 1e-12;
    default:
      return 1e-8;
  }
}

Observation Observe(const Path& path, Cause cause) {
  const double events = EventsOf(path, cause);
  double trials = std::max(path.packets(), events);
  if (cause == Cause::kLoss && path.episodic)
    trials = std::min(trials, std::max(events, 1.0) / kEpisodeLoss);
  // What a queue or an outage did hides whatever else happened.
  if (cause == Cause::kLoss && (path.congestion > 0 || path.outage)) trials = 0;
  if (cause != Cause::kLoss && cause != Cause::kCorruption) trials = trials > 0 ? 1 : 0;
  const double share = path.routed && events > kMostRoutedEvents ? kMostRoutedEvents / events : 1;
  return {share * trials, share * events, UsualRateOf(cause)};
}

// Counts the flows that lost nothing, against the number that chance would give.
class Spared {
 public:
  void Add(double expected_losses, bool lost) {
    by_chance_ += std::exp(-expected_losses);
    spared_ += lost ? 0 : 1;
    if (expected_losses < kTellingLosses) return;
    ++telling_;
    telling_spared_ += lost ? 0 : 1;
    losses_spared_ += lost ? 0 : expected_losses;
  }
  bool too_many() const {
    return spared_ > by_chance_ + 2 + 3 * std::sqrt(by_chance_) ||
           (4 * telling_spared_ >= telling_ && losses_spared_ >= 2 * kTellingLosses);
  }

 private:
  double by_chance_ = 0;
  double spared_ = 0;
  double telling_ = 0;
  double telling_spared_ = 0;
  double losses_spared_ = 0;
};

// A bad spine strikes just the flows that are hashed onto it, and by chance some host has many of
// those. A bad interface spares none.
bool DependsOnRoute(const Network& network, const Candidate& candidate) {
  Observation all;
  Observation sampled;
  for (const size_t index : candidate.paths) {
    const Path& path = network.paths[index];
    all.trials += path.packets();
    all.events += path.losses + path.damaged;
    for (const PathSamples& samples : path.samples) {
      sampled.trials += static_cast<double>(samples.sampled);
      sampled.events += static_cast<double>(samples.gaps) * BlamedShare(path);
    }
  }
  const double rate = all.events / std::max(all.trials, 1.0);
  const double sampled_rate = std::max(rate, sampled.events / std::max(sampled.trials, 1.0));
  Spared spared;
  for (const size_t index : candidate.paths) {
    const Path& path = network.paths[index];
    if (path.congestion > 0 || path.injected) continue;
    const double events = path.losses + path.damaged;
    if (!path.routed && events > 0 && 4 * events >= rate * path.packets()) return false;
    spared.Add(rate * path.packets(), events > 0);
    for (const PathSamples& samples : path.samples)
      spared.Add(sampled_rate * static_cast<double>(samples.sampled), samples.gaps > 0);
  }
  return spared.too_many();
}

Observation Pool(std::span<const Observation> observations, std::span<const size_t> indexes) {
  Observation total;
  for (const size_t index : indexes) {
    total.trials += observations[index].trials;
    total.events += observations[index].events;
  }
  return total;
}

// Whether what the culprits do not cover is clearly sounder. If not, the whole fabric may be at
// fault.
bool SparesOthers(std::span<const Observation> observations, std::span<const Component> components,
                  std::span<const Culprit> culprits) {
  std::vector<bool> covered(observations.size());
  for (const Culprit& culprit : culprits) {
    for (const size_t index : components[culprit.component].covers) covered[index] = true;
  }
  std::array<std::vector<size_t>, 2> indexes;
  for (size_t index = 0; index < covered.size(); ++index)
    indexes[covered[index] ? 1 : 0].push_back(index);
  const Observation others = Pool(observations, indexes[0]);
  const Observation struck = Pool(observations, indexes[1]);
  const double expected = others.trials * struck.events / std::max(struck.trials, 1.0);
  return others.events <= expected / 2 &&
         expected - others.events >= kDeviations * std::sqrt(expected) && expected > 0;
}

class Inquiry {
 public:
  Inquiry(const Network& network, const Topology& topology)
      : network_(network), topology_(topology), candidates_(ListCandidates(network, topology)) {
    for (const Candidate& candidate : candidates_)
      cleared_.push_back(candidate.part.kind == Part::Kind::kInterface &&
                         DependsOnRoute(network, candidate));
  }

  // The traced samples vote on the routers, with the interfaces and racks as rivals.
  void BlameRouters() {
    std::vector<Observation> observations;
    std::vector<std::vector<size_t>> of_path(network_.paths.size());
    std::map<Part, std::vector<size_t>> of_router;
    for (size_t index = 0; index < network_.paths.size(); ++index) {
      const Path& path = network_.paths[index];
      for (const PathSamples& samples : path.samples) {
        if (samples.traced_sampled == 0 || BlamedShare(path) == 0) continue;
        for (const std::string& hop : samples.hops) {
          std::vector<size_t>& covers = of_router[RouterAt(hop, topology_)];
          if (covers.empty() || covers.back() != observations.size())
            covers.push_back(observations.size());
        }
        of_path[index].push_back(observations.size());
        observations.push_back(
            {static_cast<double>(samples.traced_sampled),
             static_cast<double>(std::min(samples.traced_gaps, samples.traced_sampled)) *
                 BlamedShare(path),
             kUsualLoss});
      }
    }
    std::vector<Component> components = Components(Cause::kLoss);
    for (size_t index = 0; index < candidates_.size(); ++index) {
      if (candidates_[index].part.kind > Part::Kind::kRack) components[index] = {};
    }
    for (Component& component : components) {
      for (const size_t path : std::exchange(component.covers, {}))
        component.covers.insert(component.covers.end(), of_path[path].begin(), of_path[path].end());
    }
    std::map<size_t, Part> routers;  // By component.
    for (auto& [router, covers] : of_router) {
      routers[components.size()] = router;
      components.push_back({std::move(covers), NumberOf(router)});
    }
    std::vector<Culprit> culprits = Localize(observations, components);
    if (!SparesOthers(observations, components, culprits)) return;
    std::erase_if(culprits, [&](const Culprit& one) {
      return !routers.contains(one.component) || (one.rival && !routers.contains(*one.rival));
    });
    std::vector<Part> accused;
    for (const Culprit& culprit : culprits) accused.push_back(routers[culprit.component]);
    for (const Culprit& culprit : culprits) {
      const Part& router = routers[culprit.component];
      Accuse(router, Side::kBoth, culprit.evidence,
             culprit.rival ? &routers[*culprit.rival] : nullptr);
      const Cause cause = AddRouterEvidence(network_, topology_, accused, suspects_[router]);
      const Observation total = Pool(observations, components[culprit.component].covers);
      known_rates_[cause] = std::max(known_rates_[cause], total.events / total.trials);
    }
  }

  void Blame(Cause cause) {
    std::vector<Observation> observations;
    for (const Path& path : network_.paths) observations.push_back(Observe(path, cause));
    for (const Culprit& culprit : Localize(observations, Components(cause))) {
      const Candidate& candidate = candidates_[culprit.component];
      const Candidate* rival = culprit.rival ? &candidates_[*culprit.rival] : nullptr;
      Accuse(candidate.part, candidate.side, culprit.evidence,
             rival != nullptr ? &rival->part : nullptr);
      AddEvidence(network_, candidate.paths, candidate.side, cause, suspects_[candidate.part]);
      if (rival == nullptr) continue;
      Suspect& other =
          rivals_.try_emplace(rival->part, Suspect{rival->part, rival->side, {}, candidate.part})
              .first->second;
      AddEvidence(network_, rival->paths, rival->side, cause, other);
    }
  }

  void HearDevices() {
    std::map<std::string, std::pair<size_t, size_t>>
        rails;  // Its devices, and those that complain.
    for (const Nic& nic : network_.nics) {
      ++rails[nic.interface].first;
      rails[nic.interface].second += DeviceComplains(network_, nic) ? 1 : 0;
    }
    for (const Nic& nic : network_.nics) {
      const auto [devices, complaints] = rails[nic.interface];
      const Part whole{.kind = Part::Kind::kNetwork, .interface = nic.interface};
      const Part own = PartOf(nic);
      if (DeviceComplains(network_, nic)) {
        const Part& part = complaints >= kLeastOfNetwork && 2 * complaints > devices ? whole : own;
        const bool first = !suspects_.contains(part);
        if (first) TakeOverFromRival(part);
        Accuse(part, suspects_.contains(part) ? suspects_[part].side : Side::kBoth, kDeviceWeight,
               nullptr);
        AddDeviceCauses(nic, suspects_[part]);
        if (first && part == whole)
          suspects_[part].evidence.push_back(absl::StrCat(
              complaints, " of its ", devices, " devices counted damage, or lost their carrier."));
      }
      if (suspects_.contains(own)) AddDeviceEvidence(nic, suspects_[own]);
    }
  }

  std::vector<Suspect> Conclude() const {
    std::vector<Suspect> ranked;
    for (const auto& [part, suspect] : suspects_) ranked.push_back(suspect);
    std::stable_sort(ranked.begin(), ranked.end(),
                     [](const auto& a, const auto& b) { return a.weight > b.weight; });
    ranked.resize(std::min(ranked.size(), kMaxSuspects));
    std::vector<Suspect> all;
    for (const Suspect& suspect : ranked) {
      all.push_back(suspect);
      const auto rival = suspect.or_else ? rivals_.find(*suspect.or_else) : rivals_.end();
      if (rival != rivals_.end() && !suspects_.contains(rival->first) &&
          rival->second.or_else == suspect.part)
        all.emplace_back(rival->second).weight = suspect.weight;
    }
    return all;
  }

 private:
  size_t NumberOf(const Part& part) {
    return numbers_.try_emplace(part, numbers_.size()).first->second;
  }

  // What a device says of itself settles a tie with the other end.
  void TakeOverFromRival(const Part& part) {
    const auto rival = rivals_.find(part);
    if (rival == rivals_.end()) return;
    const std::optional<Part> other = rival->second.or_else;
    const auto accused = other ? suspects_.find(*other) : suspects_.end();
    if (accused == suspects_.end() || accused->second.or_else != part) return;
    rival->second.weight = accused->second.weight;
    suspects_.erase(accused);
    suspects_[part] = rival->second;
  }

  // One for each candidate.
  std::vector<Component> Components(Cause cause) {
    const bool for_loss = cause == Cause::kLoss || cause == Cause::kCorruption;
    std::vector<Component> components;
    for (size_t index = 0; index < candidates_.size(); ++index) {
      const Candidate& candidate = candidates_[index];
      const bool routed = for_loss && candidate.part.kind == Part::Kind::kFabric;
      components.push_back({for_loss && cleared_[index] ? std::vector<size_t>() : candidate.paths,
                            NumberOf(candidate.part), candidate.part.kind != Part::Kind::kInterface,
                            routed, routed ? known_rates_[cause] : 0});
    }
    return components;
  }

  // A part stays in doubt only if all that is held against it fits the same rival.
  void Accuse(const Part& part, Side side, double evidence, const Part* rival) {
    const std::optional<Part> or_else = rival != nullptr ? std::optional(*rival) : std::nullopt;
    Suspect& suspect = suspects_.try_emplace(part, Suspect{part, side, {}, or_else}).first->second;
    if (suspect.side != side) suspect.side = Side::kBoth;
    if (suspect.or_else != or_else) suspect.or_else.reset();
    suspect.weight += evidence;
  }

  const Network& network_;
  const Topology& topology_;
  std::vector<Candidate> candidates_;
  std::vector<bool> cleared_;  // Of loss and damage.
  std::map<Part, size_t> numbers_;
  std::map<Cause, double> known_rates_;  // Of the worst router that is accused of each.
  std::map<Part, Suspect> suspects_;
  std::map<Part, Suspect> rivals_;
};

}  // namespace

std::vector<Suspect> FindSuspects(const Network& network, const Topology& topology) {
  Inquiry inquiry(network, topology);
  inquiry.BlameRouters();
  for (const Cause cause :
       {Cause::kOutage, Cause::kCorruption, Cause::kLoss, Cause::kMtu, Cause::kSpeed})
    inquiry.Blame(cause);
  inquiry.HearDevices();
  return inquiry.Conclude();
}

std::vector<Part> FindUntested(const Network& network) {
  const double needed = TrialsToTell(kLossToTell, kUsualLoss, 3 * network.nics.size());
  const auto packets_of = [&](const std::vector<size_t>& paths) {
    double packets = 0;
    for (const size_t index : paths) {
      const Path& path = network.paths[index];
      if (network.nics[path.from].host != network.nics[path.to].host) packets += path.packets();
    }
    return packets;
  };
  std::vector<Part> untested;
  for (const Nic& nic : network.nics) {
    const auto [fewer, more] = std::minmax({packets_of(nic.in), packets_of(nic.out)});
    if (more > 0 && fewer < needed) untested.push_back(PartOf(nic));
  }
  return untested;
}

}  // namespace holdfast::report
