// The statistical model that Localize() searches in: which components are faulty, at what rates,
// and how likely that makes the observations.

#ifndef HOLDFAST_REPORT_HYPOTHESIS_H_
#define HOLDFAST_REPORT_HYPOTHESIS_H_

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "report/localize.h"
#include "report/rate_mix.h"

namespace holdfast::report {

// Evidence that differs by less than this is as good: the odds are within 20 to 1.
inline constexpr double kRivalWithin = 3;

// The evidence that it takes to accuse one of so many components.
double ThresholdFor(size_t components);

// It refers to what it is given.
struct Problem {
  Problem(std::span<const Observation> its_observations, std::span<const Component> its_components);

  std::span<const Observation> observations;
  std::span<const Component> components;
  double threshold;
  // Of each component: all its trials, and those of its observations that had events.
  std::vector<double> trials;
  std::vector<std::vector<size_t>> struck;
  std::vector<size_t> fabric_of;  // Of each observation: its routed component, or SIZE_MAX.
};

// Some faulty components, with the rates that make the observations likeliest. It refers to its
// problem.
class Hypothesis {
 public:
  struct Fault {
    size_t component = 0;
    double rate = 0;
    double gain = 0;  // In log-likelihood, when it was last fitted.
  };
  // A fault of a routed component that strikes its paths unevenly.
  struct Patch {
    RateMix mix;
    bool known = false;  // It keeps to the component's known rate, and so needs no evidence.
  };

  explicit Hypothesis(const Problem& problem);

  const Problem& problem() const { return *problem_; }
  const std::vector<Fault>& faults() const { return faults_; }
  const std::map<size_t, Patch>& patches() const { return patches_; }  // By component.

  // The log-likelihood, less the threshold for each accusation.
  double Score() const;
  // What adding the component would bring, with the others' rates as they are.
  Fault Try(size_t component) const;
  // Whether it at least triples the rate of one of its observations.
  bool StandsOut(const Fault& fault) const;
  double GainOfPatch(size_t fabric) const;
  // With the same patches, and no faults.
  Hypothesis Cleared() const;

  // These two leave the others' rates as they are.
  void Add(const Fault& fault);
  void Remove(size_t place);
  // Fits the rates again after a component has come or gone. Those that cover far more traffic than
  // it does would hardly move, and take the longest, so they are left out.
  void RefitAround(size_t component);
  void RefitAll();
  // Gives a routed component the patch that best explains what the faults leave.
  void FitPatch(size_t fabric, bool known);

 private:
  const RateMix& MixOf(size_t index) const;
  double LogLikelihood(size_t index, double extra_rate) const;
  double PlainRate(size_t component) const;
  void Refit(double most_trials);
  void Shift(const Fault& fault, double sign);

  const Problem* problem_;
  std::vector<double> rates_;  // Of each observation, besides what a patch gives it.
  std::vector<Fault> faults_;
  std::map<size_t, Patch> patches_;
};

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_HYPOTHESIS_H_
