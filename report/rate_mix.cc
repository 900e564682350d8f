#include "report/rate_mix.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace holdfast::report {

namespace {

// The rates that are tried are 0, and a geometric series that spans those that paths have shown.
constexpr double kRateStep = 1.4;
constexpr double kBelowLowest = 8;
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
  double lowest = HUGE_VAL;
  double highest = 0;
  for (const Observation& path : paths) {
    if (path.events == 0) continue;
    const double rate = path.events / path.trials;
    lowest = std::min(lowest, std::max(rate, path.usual_rate) / kBelowLowest);
    highest = std::max(highest, rate);
  }
  most = std::min(most, highest);
  if (most < lowest) return;
  std::vector<Share> grid{{}};
  while (most >= lowest) {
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

RateMix::Fit RateMix::FitOf(const Observation& path, double rate) const {
  if (empty()) return {Term({}, path, rate), path.events / rate};
  // The sums are kept relative to the greatest term, since the terms themselves may underflow.
  double top = -HUGE_VAL;
  double sum = 0;
  double slope = 0;
  for (const Share& share : shares_) {
    const double term = Term(share, path, rate);
    if (term > top) {
      const double scale = std::exp(top - term);
      sum *= scale;
      slope *= scale;
      top = term;
    }
    const double weight = std::exp(term - top);
    sum += weight;
    slope += weight * path.events / (rate + share.rate);
  }
  return {top + std::log(sum), slope / sum};
}

}  // namespace holdfast::report
