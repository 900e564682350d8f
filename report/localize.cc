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
// Narrow components may take a wide one's place only if they spare this much of its traffic.
constexpr double kSpared = 0.1;

double ThresholdFor(size_t components) {
  return std::log(static_cast<double>(std::max<size_t>(components, 1)) / kFalseAlarms);
}

struct Problem {
  Problem(std::span<const Observation> its_observations, std::span<const Component> its_components)
      : observations(its_observations),
        components(its_components),
        threshold(ThresholdFor(components.size())) {
    for (const Component& component : components) {
      trials.push_back(0);
      struck.emplace_back();
      for (const size_t index : component.covers) {
        trials.back() += observations[index].trials;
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
};

// Some faulty components, with the rates that make the observations likeliest.
class Hypothesis {
 public:
  struct Fault {
    size_t component = 0;
    double rate = 0;
    double gain = 0;  // In log-likelihood, when it was last fitted.
  };

  explicit Hypothesis(const Problem& problem) : problem_(&problem) {
    for (const Observation& one : problem.observations) rates_.push_back(one.usual_rate);
  }

  const std::vector<Fault>& faults() const { return faults_; }

  // The log-likelihood, less the threshold for each fault.
  double Score() const {
    double score = 0;
    for (size_t index = 0; index < rates_.size(); ++index) {
      const Observation& one = problem_->observations[index];
      if (one.events > 0) score += one.events * std::log(rates_[index] / one.usual_rate);
    }
    for (const Fault& fault : faults_)
      score -= fault.rate * problem_->trials[fault.component] + problem_->threshold;
    return score;
  }

  // What adding the component would bring, with the others' rates as they are. The reciprocal of
  // the slope is nearly straight, so Newton's method needs few steps on it.
  Fault Try(size_t component) const {
    const double trials = problem_->trials[component];
    const std::vector<size_t>& struck = problem_->struck[component];
    Fault fault{component};
    for (int step = 0; step < kMaxSteps && !struck.empty() && trials > 0; ++step) {
      double slope = 0;
      double curve = 0;
      for (const size_t index : struck) {
        const double term = problem_->observations[index].events / (rates_[index] + fault.rate);
        slope += term;
        curve += term / (rates_[index] + fault.rate);
      }
      if (slope <= trials * (1 + 1e-9)) break;
      fault.rate += (slope / trials - 1) * slope / curve;
    }
    fault.gain = -fault.rate * trials;
    for (const size_t index : struck)
      fault.gain += problem_->observations[index].events * std::log1p(fault.rate / rates_[index]);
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
  void Shift(const Fault& fault, double sign) {
    for (const size_t index : problem_->components[fault.component].covers)
      rates_[index] =
          std::max(rates_[index] + sign * fault.rate, problem_->observations[index].usual_rate);
  }

  const Problem* problem_;
  std::vector<double> rates_;  // Of each observation.
  std::vector<Fault> faults_;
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

Hypothesis Search(const Problem& problem, std::vector<bool> barred) {
  Hypothesis hypothesis(problem);
  while (hypothesis.faults().size() < kMaxCulprits) {
    const Hypothesis::Fault best = Best(hypothesis, barred);
    if (best.gain <= problem.threshold) break;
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
Hypothesis BestOfBoth(const Problem& problem) {
  std::vector<bool> wide;
  for (const Component& component : problem.components) wide.push_back(component.wide);
  Hypothesis any = Search(problem, std::vector<bool>(wide.size()));
  if (std::ranges::none_of(any.faults(), [&](const auto& fault) { return wide[fault.component]; }))
    return any;
  Hypothesis narrow = Search(problem, wide);
  const bool spares = TrialsCovered(problem, narrow) < (1 - kSpared) * TrialsCovered(problem, any);
  return spares && narrow.Score() > any.Score() ? narrow : any;
}

}  // namespace

std::vector<Culprit> Localize(std::span<const Observation> observations,
                              std::span<const Component> components) {
  const Problem problem(observations, components);
  const Hypothesis chosen = BestOfBoth(problem);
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
