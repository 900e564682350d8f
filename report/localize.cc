#include "report/localize.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace holdfast::report {

namespace {

constexpr size_t kMaxCulprits = 24;
constexpr double kLeastExcess = 2;  // Times the rate without it.
constexpr double kRivalWithin = 3;  // Odds of 20 to 1.
constexpr double kTie = 1e-6;
constexpr int kMaxSteps = 40;
constexpr double kSettled = 0.98;  // Of a rate, over that of the step before.
// Narrow components may take a wide one's place only if they spare this much of its traffic.
constexpr double kSpared = 0.1;
constexpr double kMarginOnKnownRate = 2;

double ThresholdFor(size_t components) {
  return std::log(static_cast<double>(std::max<size_t>(components, 1)) / kFalseAlarms);
}

struct Problem {
  Problem(std::span<const Observation> its_observations, std::span<const Component> its_components)
      : observations(its_observations),
        components(its_components),
        threshold(ThresholdFor(components.size())),
        fabric_of(observations.size()) {
    for (const Component& component : components) {
      if (component.routed) fabrics.push_back(trials.size());
      trials.push_back(0);
      struck.emplace_back();
      for (const size_t index : component.covers) {
        trials.back() += observations[index].trials;
        if (component.routed) fabric_of[index] = fabrics.size();
        if (observations[index].events > 0) struck.back().push_back(index);
      }
    }
  }

  std::span<const Observation> observations;
  std::span<const Component> components;
  double threshold;
  // Of each component: all its trials, and those of its observations that had events.
  std::vector<double> trials;
  std::vector<std::vector<size_t>> struck;
  std::vector<size_t> fabrics;    // The routed components.
  std::vector<size_t> fabric_of;  // Of each observation: its place among those from 1, or 0.
};

// Some faulty components, with the rates that make the observations likeliest.
class Hypothesis {
 public:
  struct Fault {
    size_t component = 0;
    double rate = 0;
    double gain = 0;  // In log-likelihood, when it was last fitted.
  };

  explicit Hypothesis(const Problem& problem)
      : problem_(&problem), mixes_(problem.fabrics.size() + 1) {
    for (const Observation& one : problem.observations) rates_.push_back(one.usual_rate);
  }

  const std::vector<Fault>& faults() const { return faults_; }
  const Problem& problem() const { return *problem_; }

  // With the same mixes, and no faults.
  Hypothesis Cleared() const {
    Hypothesis cleared(*problem_);
    cleared.mixes_ = mixes_;
    return cleared;
  }

  // Gives a routed component the mix that best explains what the faults leave.
  void FitMix(size_t fabric) {
    const Component& component = problem_->components[problem_->fabrics[fabric]];
    std::vector<Observation> paths;
    double most = 0;
    for (const size_t index : component.covers) {
      const Observation& one = problem_->observations[index];
      if (one.trials == 0) continue;
      paths.push_back({one.trials, one.events, rates_[index]});
      most = std::max(most, one.events / one.trials);
    }
    if (component.known_rate > 0) most = std::min(most, kMarginOnKnownRate * component.known_rate);
    mixes_[fabric + 1] = RateMix(paths, most);
  }
  // Whether it has one, without being known to be faulty.
  bool Accuses(size_t fabric) const {
    return !mixes_[fabric + 1].empty() &&
           problem_->components[problem_->fabrics[fabric]].known_rate == 0;
  }
  double GainOfMix(size_t fabric) const {
    double gain = 0;
    for (const size_t index : problem_->components[problem_->fabrics[fabric]].covers) {
      gain += LogLikelihood(index, 0) -
              RateMix().LogLikelihood(problem_->observations[index], rates_[index]);
    }
    return gain;
  }

  // The log-likelihood, less the threshold for each fault.
  double Score() const {
    double score = 0;
    for (size_t index = 0; index < rates_.size(); ++index) {
      if (problem_->observations[index].events > 0 || !MixOf(index).empty())
        score += LogLikelihood(index, 0);
    }
    // A mix can fit chance a little better than one rate can.
    for (size_t fabric = 0; fabric < problem_->fabrics.size(); ++fabric)
      score -= Accuses(fabric) ? problem_->threshold + kRivalWithin : 0;
    for (const Fault& fault : faults_)
      score -= fault.rate * problem_->trials[fault.component] + problem_->threshold;
    return score;
  }

  // What adding the component would bring, with the others' rates as they are.
  Fault Try(size_t component) const {
    const double trials = problem_->trials[component];
    const std::vector<size_t>& struck = problem_->struck[component];
    Fault fault{component, PlainRate(component)};
    if (fault.rate == 0) return fault;
    // Mixes explain some of the events. Each step leaves the fault only its expected share.
    const bool mixed = std::ranges::any_of(struck, [&](size_t at) { return !MixOf(at).empty(); });
    for (int step = 0; mixed && step < kMaxSteps; ++step) {
      double slope = 0;
      for (const size_t index : struck)
        slope += MixOf(index).Slope(problem_->observations[index], rates_[index] + fault.rate);
      fault.rate *= slope / trials;
      if (slope > kSettled * trials) break;
    }
    fault.gain = -fault.rate * trials;
    for (const size_t index : struck)
      fault.gain += LogLikelihood(index, fault.rate) - LogLikelihood(index, 0);
    return fault;
  }

  void Add(const Fault& fault) {
    Shift(faults_.emplace_back(fault), 1);
    Refit();
  }
  // The others keep their rates.
  void Remove(size_t place) {
    Shift(faults_[place], -1);
    faults_.erase(faults_.begin() + static_cast<ptrdiff_t>(place));
  }
  void Refit() {
    for (int sweep = 0, moved = 1; sweep < kMaxSteps && moved > 0; ++sweep) {
      moved = 0;
      for (Fault& fault : faults_) {
        Shift(fault, -1);
        const Fault before = std::exchange(fault, Try(fault.component));
        Shift(fault, 1);
        moved += std::abs(fault.rate - before.rate) > 1e-3 * before.rate ? 1 : 0;
      }
    }
  }

  bool StandsOut(const Fault& fault) const {
    double least = HUGE_VAL;
    for (const size_t index : problem_->components[fault.component].covers)
      least = std::min(least, rates_[index]);
    return fault.rate >= kLeastExcess * (least - fault.rate);
  }

 private:
  const RateMix& MixOf(size_t index) const { return mixes_[problem_->fabric_of[index]]; }
  double LogLikelihood(size_t index, double extra_rate) const {
    return MixOf(index).LogLikelihood(problem_->observations[index], rates_[index] + extra_rate);
  }

  // The component's likeliest rate if there were no mixes. The reciprocal of the slope is nearly
  // straight, so Newton's method needs few steps on it.
  double PlainRate(size_t component) const {
    const double trials = problem_->trials[component];
    double rate = 0;
    for (int step = 0; step < kMaxSteps && trials > 0; ++step) {
      double slope = 0;
      double curve = 0;
      for (const size_t index : problem_->struck[component]) {
        const double term = problem_->observations[index].events / (rates_[index] + rate);
        slope += term;
        curve += term / (rates_[index] + rate);
      }
      if (slope <= trials * (1 + 1e-9)) break;
      rate += (slope / trials - 1) * slope / curve;
    }
    return rate;
  }

  void Shift(const Fault& fault, double sign) {
    for (const size_t index : problem_->components[fault.component].covers)
      rates_[index] =
          std::max(rates_[index] + sign * fault.rate, problem_->observations[index].usual_rate);
  }

  const Problem* problem_;
  std::vector<double> rates_;  // Of each observation.
  std::vector<Fault> faults_;
  std::vector<RateMix> mixes_;  // By Problem::fabric_of.
};

Hypothesis::Fault Best(const Hypothesis& hypothesis, const std::vector<bool>& barred) {
  Hypothesis::Fault best;
  for (size_t component = 0; component < barred.size(); ++component) {
    if (barred[component]) continue;
    const Hypothesis::Fault fault = hypothesis.Try(component);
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
    without.Refit();
    const double score = without.Score();
    if (score <= best_score && (best || hypothesis.StandsOut(hypothesis.faults()[place]))) continue;
    best_score = std::max(score, best_score);
    best = std::move(without);
  }
  if (!best) return false;
  hypothesis = *std::move(best);
  return true;
}

Hypothesis Search(Hypothesis hypothesis, std::vector<bool> barred) {
  while (hypothesis.faults().size() < kMaxCulprits) {
    const Hypothesis::Fault best = Best(hypothesis, barred);
    if (best.gain <= hypothesis.problem().threshold) break;
    barred[best.component] = true;
    hypothesis.Add(best);
  }
  while (Prune(hypothesis)) {
  }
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
  std::vector<bool> wide;
  for (const Component& component : problem.components) wide.push_back(component.wide);
  Hypothesis any = Search(start, std::vector<bool>(wide.size()));
  if (std::ranges::none_of(any.faults(), [&](const auto& fault) { return wide[fault.component]; }))
    return any;
  Hypothesis narrow = Search(start, wide);
  const bool spares = TrialsCovered(problem, narrow) < (1 - kSpared) * TrialsCovered(problem, any);
  return spares && narrow.Score() > any.Score() ? narrow : any;
}

// The mix and the faults are fitted to each other in turn.
Hypothesis WithMix(Hypothesis hypothesis, size_t fabric) {
  for (int round = 0; round < 2; ++round) {
    hypothesis.FitMix(fabric);
    hypothesis = BestOfBoth(hypothesis.Cleared());
  }
  return hypothesis;
}

// Whichever is fitted first, a mix or the faults, can take what belongs to the other. So both
// orders are tried.
Hypothesis Choose(const Problem& problem) {
  Hypothesis best = BestOfBoth(Hypothesis(problem));
  for (size_t fabric = 0; fabric < problem.fabrics.size() && !best.faults().empty(); ++fabric) {
    const size_t component = problem.fabrics[fabric];
    if (problem.struck[component].empty()) continue;
    Hypothesis mixed = WithMix(best.Cleared(), fabric);
    if (Hypothesis other = WithMix(best, fabric); other.Score() > mixed.Score())
      mixed = std::move(other);
    if (problem.components[component].known_rate > 0 || mixed.Score() > best.Score())
      best = std::move(mixed);
  }
  return best;
}

}  // namespace

std::vector<Culprit> Localize(std::span<const Observation> observations,
                              std::span<const Component> components) {
  const Problem problem(observations, components);
  const Hypothesis chosen = Choose(problem);
  std::vector<Culprit> culprits;
  for (size_t place = 0; place < chosen.faults().size(); ++place) {
    const Hypothesis::Fault& fault = chosen.faults()[place];
    std::vector<bool> barred;
    for (const Component& other : components) {
      barred.push_back((other.wide && components[fault.component].wide) ||
                       std::ranges::any_of(chosen.faults(), [&](const auto& one) {
                         return components[one.component].part == other.part;
                       }));
    }
    Hypothesis without = chosen;
    without.Remove(place);
    const Hypothesis::Fault rival = Best(without, barred);
    culprits.push_back({fault.component, fault.gain});
    if (rival.gain > fault.gain - kRivalWithin) culprits.back().rival = rival.component;
  }
  for (size_t fabric = 0; fabric < problem.fabrics.size(); ++fabric) {
    const size_t component = problem.fabrics[fabric];
    if (chosen.Accuses(fabric) && std::ranges::count(culprits, component, &Culprit::component) == 0)
      culprits.push_back({component, chosen.GainOfMix(fabric)});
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
