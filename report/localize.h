// Finds which shared components are behind events, such as losses, that were counted on many paths.

#ifndef HOLDFAST_REPORT_LOCALIZE_H_
#define HOLDFAST_REPORT_LOCALIZE_H_

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "report/rate_mix.h"

namespace holdfast::report {

// The chance that a job without a faulty part gets a suspect from one kind of event, at most.
inline constexpr double kFalseAlarms = 0.001;

// What a fault in one place would strike.
struct Component {
  std::vector<size_t> covers;  // Observations, in order.
  size_t part = 0;             // Those with the same one are not rivals.
  bool wide = false;           // It stands for many links.
  // It has many routes, so its fault may strike each observation differently, as a RateMix does. No
  // two such cover one observation.
  bool routed = false;
  // If not 0, such a fault is known to be there, at about this rate. It is then accused only of
  // more.
  double known_rate = 0;
};

struct Culprit {
  size_t component = 0;
  double evidence = 0;  // The natural logarithm of how much likelier it makes the observations.
  std::optional<size_t> rival;  // One that would explain them nearly as well.
};

// The few components that best explain the events, with the strongest evidence first. Of equals,
// the earlier is taken.
//
// Events are taken to be independent, at a rate that is the sum of the usual one and those of the
// faulty components. One is accused if its evidence is above ln(components / kFalseAlarms), and it
// at least triples the rate. By Chernoff's bound, chance gives evidence of x once in e^x at most.
//
// Among many hosts, some have most of their paths hashed onto a bad route by chance. So where a
// routed component's fault is the better explanation, the others' evidence is only what goes beyond
// such chance.
std::vector<Culprit> Localize(std::span<const Observation> observations,
                              std::span<const Component> components);

// The evidence for a fault in one observation by itself.
double EvidenceOf(const Observation& observation);
// How many trials it takes for a fault of this rate to be found among so many components, with a
// margin for chance.
double TrialsToTell(double rate, double usual_rate, size_t components);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_LOCALIZE_H_
