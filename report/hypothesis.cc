#include "report/hypothesis.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace holdfast::report {

namespace {

constexpr double kLeastExcess = 2;  // Times the rate without it.
constexpr int kMaxSteps = 40;
constexpr double kSettled = 0.98;  // Of a rate, over that of the step before.
constexpr double kMarginOnKnownRate = 2;
constexpr double kFarMore = 20;

}  // namespace

double ThresholdFor(size_t components) {
  return std::log(static_cast<double>(std::max<size_t>(components, 1)) / kFalseAlarms);
}

Problem::Problem(std::span<const Observation> its_observations,
                 std::span<const Component> its_components)
    : observations(its_observations),
      components(its_components),
      threshold(ThresholdFor(components.size())),
      trials(components.size()),
      struck(components.size()),
      fabric_of(observations.size(), SIZE_MAX) {
  for (size_t component = 0; component < components.size(); ++component) {
    for (const size_t index : components[component].covers) {
      trials[component] += observations[index].trials;
      if (observations[index].events > 0) struck[component].push_back(index);
      if (components[component].routed) fabric_of[index] = component;
    }
  }
}

Hypothesis::Hypothesis(const Problem& problem) : problem_(&problem) {
  for (const Observation& one : problem.observations) rates_.push_back(one.usual_rate);
}

double Hypothesis::Score() const {
  double score = 0;
  for (size_t index = 0; index < rates_.size(); ++index) {
    if (problem_->observations[index].events > 0 || !MixOf(index).empty())
      score += LogLikelihood(index, 0);
  }
  // A mix can fit chance a little better than one rate can.
  for (const auto& [fabric, patch] : patches_)
    score -= patch.known ? 0 : problem_->threshold + kRivalWithin;
  for (const Fault& fault : faults_)
    score -= fault.rate * problem_->trials[fault.component] + problem_->threshold;
  return score;
}

Hypothesis::Fault Hypothesis::Try(size_t component) const {
  const double trials = problem_->trials[component];
  const std::vector<size_t>& struck = problem_->struck[component];
  Fault fault{component, PlainRate(component)};
  if (fault.rate == 0) return fault;
  // Patches explain some of the events. Each step leaves the fault only its expected share.
  const bool mixed = std::ranges::any_of(struck, [&](size_t at) { return !MixOf(at).empty(); });
  for (int step = 0; mixed && step < kMaxSteps; ++step) {
    double slope = 0;
    for (const size_t index : struck)
      slope += MixOf(index).FitOf(problem_->observations[index], rates_[index] + fault.rate).slope;
    fault.rate *= slope / trials;
    if (slope > kSettled * trials) break;
  }
  fault.gain = -fault.rate * trials;
  for (const size_t index : struck)
    fault.gain += LogLikelihood(index, fault.rate) - LogLikelihood(index, 0);
  return fault;
}

bool Hypothesis::StandsOut(const Fault& fault) const {
  double least = HUGE_VAL;
  for (const size_t index : problem_->components[fault.component].covers)
    least = std::min(least, rates_[index]);
  return fault.rate >= kLeastExcess * (least - fault.rate);
}

double Hypothesis::GainOfPatch(size_t fabric) const {
  double gain = 0;
  for (const size_t index : problem_->components[fabric].covers) {
    gain += LogLikelihood(index, 0) -
            RateMix().FitOf(problem_->observations[index], rates_[index]).log_likelihood;
  }
  return gain;
}

Hypothesis Hypothesis::Cleared() const {
  Hypothesis cleared(*problem_);
  cleared.patches_ = patches_;
  return cleared;
}

void Hypothesis::Add(const Fault& fault) { Shift(faults_.emplace_back(fault), 1); }

void Hypothesis::Remove(size_t place) {
  Shift(faults_[place], -1);
  faults_.erase(faults_.begin() + static_cast<ptrdiff_t>(place));
}

void Hypothesis::RefitAround(size_t component) { Refit(kFarMore * problem_->trials[component]); }
void Hypothesis::RefitAll() { Refit(HUGE_VAL); }

void Hypothesis::Refit(double most_trials) {
  for (int sweep = 0, moved = 1; sweep < kMaxSteps && moved > 0; ++sweep) {
    moved = 0;
    for (Fault& fault : faults_) {
      if (problem_->trials[fault.component] > most_trials) continue;
      Shift(fault, -1);
      const Fault before = std::exchange(fault, Try(fault.component));
      Shift(fault, 1);
      moved += std::abs(fault.rate - before.rate) > 1e-3 * before.rate ? 1 : 0;
    }
  }
}

void Hypothesis::FitPatch(size_t fabric, bool known) {
  const Component& component = problem_->components[fabric];
  std::vector<Observation> paths;
  for (const size_t index : component.covers) {
    const Observation& one = problem_->observations[index];
    if (one.trials > 0) paths.push_back({one.trials, one.events, rates_[index]});
  }
  patches_[fabric] = {RateMix(paths, known ? kMarginOnKnownRate * component.known_rate : 1), known};
}

const RateMix& Hypothesis::MixOf(size_t index) const {
  static const RateMix kNone;
  const auto patch = patches_.find(problem_->fabric_of[index]);
  return patch != patches_.end() ? patch->second.mix : kNone;
}

double Hypothesis::LogLikelihood(size_t index, double extra_rate) const {
  return MixOf(index)
      .FitOf(problem_->observations[index], rates_[index] + extra_rate)
      .log_likelihood;
}

// The component's likeliest rate if there were no patches. The reciprocal of the slope is nearly
// straight, so Newton's method needs few steps on it.
double Hypothesis::PlainRate(size_t component) const {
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

void Hypothesis::Shift(const Fault& fault, double sign) {
  for (const size_t index : problem_->components[fault.component].covers)
    rates_[index] =
        std::max(rates_[index] + sign * fault.rate, problem_->observations[index].usual_rate);
}

}  // namespace holdfast::report
