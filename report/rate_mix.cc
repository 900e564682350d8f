#include "report/rate_mix.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace holdfast::report {

namespace {

// The rates that are tried are 0, and these.
constexpr double kLeastRate = 2e-4;
constexpr double kRateStep = 1.4;
constexpr int kRounds = 100;
constexpr double kLeastPaths = 0.1;  // A rate that fewer are expected to have is left out.

// Each row has a path's likelihood at each rate, up to a factor. The weights are found by
// expectation maximization, which reaches the one maximum that there is.
std::vector<double> LikeliestWeights(std::span<const double> rows, size_t width) {
  const auto paths = static_cast<double>(rows.size()) / static_cast<double>(width);
  std::vector<double> weights(width, 1 / static_cast<double>(width));
  for (int round = 0; round < kRounds; ++round) {
    std::vector<double> factors(width);
    for (size_t at = 0; at < rows.size(); at += width) {
      const double* row = &rows[at];
      const double scale = 1 / std::inner_product(weights.begin(), weights.end(), row, 0.0);
      for (size_t column = 0; column < width; ++column) factors[column] += row[column] * scale;
    }
    for (size_t column = 0; column < width; ++column) weights[column] *= factors[column] / paths;
  }
  return weights;
}

}  // namespace

RateMix::RateMix(std::span<const Observation> paths, double most) {
  if (paths.empty()) return;
  std::vector<Share> grid{{}};
  while (most >= kLeastRate) {
    grid.push_back({most});
    most /= kRateStep;
  }
  std::vector<double> rows;
  for (const Observation& path : paths) {
    for (const Share& share : grid) rows.push_back(Term(share, path, path.usual_rate));
    const std::span<double> row = std::span(rows).last(grid.size());
    const double top = std::ranges::max(row);
    for (double& term : row) term = std::exp(term - top);
  }
  const std::vector<double> weights = LikeliestWeights(rows, grid.size());
  const double least =
      std::min(kLeastPaths / static_cast<double>(paths.size()), std::ranges::max(weights));
  for (size_t column = 0; column < grid.size(); ++column) {
    if (weights[column] >= least) shares_.push_back({grid[column].rate, std::log(weights[column])});
  }
}

double RateMix::Term(const Share& share, const Observation& path, double rate) {
  return share.log_weight + path.events * std::log(rate + share.rate) - share.rate * path.trials;
}

double RateMix::LogLikelihood(const Observation& path, double rate) const {
  if (empty()) return Term({}, path, rate);
  double sum = -HUGE_VAL;
  for (const Share& share : shares_) {
    const double term = Term(share, path, rate);
    sum = std::max(sum, term) + std::log1p(std::exp(-std::abs(sum - term)));
  }
  return sum;
}

double RateMix::Slope(const Observation& path, double rate) const {
  if (empty()) return path.events / rate;
  const double all = LogLikelihood(path, rate);
  double slope = 0;
  for (const Share& share : shares_)
    slope += std::exp(Term(share, path, rate) - all) * path.events / (rate + share.rate);
  return slope;
}

}  // namespace holdfast::report
