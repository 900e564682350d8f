#include "report/localize.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "report/hypothesis.h"

namespace holdfast::report {

namespace {

using Fault = Hypothesis::Fault;

constexpr size_t kMaxCulprits = 24;
constexpr double kTie = 1e-6;
// Narrow components may take a wide one's place only if they spare this much of its traffic.
constexpr double kSpared = 0.1;
constexpr double kCouldBeBest = 0.5;
constexpr double kUntried = HUGE_VAL;
constexpr double kBarred = -HUGE_VAL;

// `gains` has what each component brought when it was last tried. A further fault leaves the others
// less to explain, so only those that could still be the best are tried again.
Fault Best(const Hypothesis& hypothesis, std::vector<double>& gains) {
  const auto likeliest = std::ranges::max_element(gains);
  Fault best;
  if (likeliest == gains.end() || *likeliest == kBarred) return best;
  const Fault favourite = hypothesis.Try(likeliest - gains.begin());
  for (size_t component = 0; component < gains.size(); ++component) {
    if (gains[component] < kCouldBeBest * favourite.gain) continue;
    const Fault fault = component == favourite.component ? favourite : hypothesis.Try(component);
    gains[component] = fault.gain;
    if (fault.gain > best.gain + kTie * (1 + best.gain)) best = fault;
  }
  return best;
}

// Takes out the fault that is least needed, if any is not.
bool Prune(Hypothesis& hypothesis) {
  std::optional<Hypothesis> best;
  double best_score = hypothesis.Score();
  for (size_t place = 0; place < hypothesis.faults().size(); ++place) {
    Hypothesis without = hypothesis;
    without.Remove(place);
    without.RefitAround(hypothesis.faults()[place].component);
    const double score = without.Score();
    if (score <= best_score && (best || hypothesis.StandsOut(hypothesis.faults()[place]))) continue;
    best_score = std::max(score, best_score);
    best = std::move(without);
  }
  if (!best) return false;
  hypothesis = *std::move(best);
  return true;
}

Hypothesis Search(Hypothesis hypothesis, bool with_wide) {
  const Problem& problem = hypothesis.problem();
  std::vector<double> gains;
  for (const Component& component : problem.components)
    gains.push_back(component.wide && !with_wide ? kBarred : kUntried);
  while (hypothesis.faults().size() < kMaxCulprits) {
    const Fault best = Best(hypothesis, gains);
    if (best.gain <= problem.threshold) break;
    gains[best.component] = kBarred;
    hypothesis.Add(best);
    hypothesis.RefitAround(best.component);
  }
  do hypothesis.RefitAll();
  while (Prune(hypothesis));
  return hypothesis;
}

double TrialsCovered(const Problem& problem, const Hypothesis& hypothesis) {
  std::vector<bool> covered(problem.observations.size());
  double trials = 0;
  for (const Hypothesis::Fault& fault : hypothesis.faults()) {
    for (const size_t index : problem.components[fault.component].covers) {
      if (!covered[index]) trials += problem.observations[index].trials;
      covered[index] = true;
    }
  }
  return trials;
}

// A wide component is the best single explanation of two narrow faults, and may then leave too
// little for either. So the search is repeated without wide ones.
Hypothesis BestOfBoth(const Hypothesis& start) {
  const Problem& problem = start.problem();
  Hypothesis any = Search(start, /*with_wide=*/true);
  if (std::ranges::none_of(any.faults(), [&](const Fault& fault) {
        return problem.components[fault.component].wide;
      }))
    return any;
  Hypothesis narrow = Search(start, /*with_wide=*/false);
  const bool spares = TrialsCovered(problem, narrow) < (1 - kSpared) * TrialsCovered(problem, any);
  return spares && narrow.Score() > any.Score() ? narrow : any;
}

// The patch and the faults are fitted to each other in turn.
Hypothesis FitInTurn(Hypothesis hypothesis, size_t fabric, bool known) {
  for (int round = 0; round < 2; ++round) {
    hypothesis.FitPatch(fabric, known);
    hypothesis = BestOfBoth(hypothesis.Cleared());
  }
  return hypothesis;
}

Hypothesis Better(Hypothesis first, Hypothesis second) {
  return second.Score() > first.Score() ? std::move(second) : std::move(first);
}

// Whichever is fitted first can take what belongs to the other, so both orders are tried.
Hypothesis WithPatch(const Hypothesis& plain, size_t fabric, bool known) {
  return Better(FitInTurn(plain.Cleared(), fabric, known), FitInTurn(plain, fabric, known));
}

Hypothesis Choose(const Problem& problem) {
  Hypothesis best = BestOfBoth(Hypothesis(problem));
  const auto stands_alone = [&](size_t index) {
    return EvidenceOf(problem.observations[index]) > problem.threshold;
  };
  for (size_t fabric = 0; fabric < problem.components.size(); ++fabric) {
    const Component& component = problem.components[fabric];
    const std::vector<size_t>& struck = problem.struck[fabric];
    if (!component.routed || struck.empty() ||
        (best.faults().empty() && std::ranges::none_of(struck, stands_alone)))
      continue;
    Hypothesis accused = WithPatch(best, fabric, /*known=*/false);
    if (component.known_rate > 0) best = WithPatch(best, fabric, /*known=*/true);
    best = Better(std::move(best), std::move(accused));
  }
  return best;
}

// Another part that would explain the same events nearly as well.
std::optional<size_t> RivalOf(const Hypothesis& chosen, size_t place) {
  const Problem& problem = chosen.problem();
  const Fault& fault = chosen.faults()[place];
  std::vector<bool> its_own(problem.observations.size());
  for (const size_t index : problem.struck[fault.component]) its_own[index] = true;
  std::vector<double> gains;
  for (const Component& other : problem.components) {
    const bool barred = (other.wide && problem.components[fault.component].wide) ||
                        std::ranges::none_of(problem.struck[gains.size()],
                                             [&](size_t at) { return its_own[at]; }) ||
                        std::ranges::any_of(chosen.faults(), [&](const Fault& one) {
                          return problem.components[one.component].part == other.part;
                        });
    gains.push_back(barred ? kBarred : kUntried);
  }
  Hypothesis without = chosen;
  without.Remove(place);
  const Fault rival = Best(without, gains);
  if (rival.gain <= std::max(fault.gain - kRivalWithin, 0.0)) return std::nullopt;
  return rival.component;
}

}  // namespace

std::vector<Culprit> Localize(std::span<const Observation> observations,
                              std::span<const Component> components) {
  const Problem problem(observations, components);
  const Hypothesis chosen = Choose(problem);
  std::vector<Culprit> culprits;
  for (const Fault& fault : chosen.faults())
    culprits.push_back({fault.component, fault.gain, RivalOf(chosen, culprits.size())});
  for (const auto& [fabric, patch] : chosen.patches()) {
    if (patch.known || std::ranges::count(culprits, fabric, &Culprit::component) > 0) continue;
    // Most of the gain is the known fault's, if there is one.
    culprits.push_back({fabric, components[fabric].known_rate > 0 ? problem.threshold
                                                                  : chosen.GainOfPatch(fabric)});
  }
  std::stable_sort(culprits.begin(), culprits.end(),
                   [](const Culprit& a, const Culprit& b) { return a.evidence > b.evidence; });
  return culprits;
}

double EvidenceOf(const Observation& observation) {
  const double usual = observation.usual_rate * observation.trials;
  if (usual <= 0 || observation.events <= usual) return 0;
  return observation.events * std::log(observation.events / usual) - (observation.events - usual);
}

double TrialsToTell(double rate, double usual_rate, size_t components) {
  return 2 * ThresholdFor(components) / EvidenceOf({1, rate, usual_rate});
}

}  // namespace holdfast::report
