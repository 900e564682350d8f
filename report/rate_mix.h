#ifndef HOLDFAST_REPORT_RATE_MIX_H_
#define HOLDFAST_REPORT_RATE_MIX_H_

#include <span>
#include <vector>

namespace holdfast::report {

// Events, such as losses, that were counted on one path.
struct Observation {
  double trials = 0;
  double events = 0;
  double usual_rate = 0;  // The most that is to be expected of it with no fault. It is above 0.
};

// How a fault inside a fabric strikes the paths across it. Each path is hashed onto its own route,
// so most get none of the fault's rate, and some get part or all of it. This is the distribution of
// those extra rates, from which each path is taken to draw one. By default it is always 0.
class RateMix {
 public:
  RateMix() = default;
  // The likeliest one for these paths, with no rate above `most`.
  RateMix(std::span<const Observation> paths, double most);

  // Whether there was nothing to fit it to.
  bool empty() const { return shares_.empty(); }

  struct Fit {
    // It leaves out what is the same for every rate, and the term -rate * trials.
    double log_likelihood = 0;
    double slope = 0;  // Its derivative by the rate.
  };
  // For a path that has `rate` besides its draw.
  Fit FitOf(const Observation& path, double rate) const;

 private:
  struct Share {
    double rate = 0;
    double log_weight = 0;
  };

  static double Term(const Share& share, const Observation& path, double rate);

  std::vector<Share> shares_;
};

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_RATE_MIX_H_
