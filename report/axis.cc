#include "report/axis.h"

#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"

namespace holdfast::report {

namespace {

// The least of 1, 2 and 5 times a power of ten that covers `span` in so many steps.
double RoundStep(double span, double steps) {
  const double power = std::pow(10, std::floor(std::log10(span / steps)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power * steps >= span) return factor * power;
  }
  return 10 * power;
}

std::string LabelOf(double value, double step, const char* unit) {
  const int decimals =
      step < 1 && value > 0 ? static_cast<int>(std::ceil(-std::log10(step) - 1e-9)) : 0;
  return absl::StrFormat("%.*f%s", decimals, value, unit);
}

}  // namespace

Axis ValueAxis(double most, const char* unit) {
  if (most <= 0) most = 1;
  const double step = RoundStep(most, 5);
  Axis axis;
  for (int count = 0; axis.empty() || axis.back().value < most; ++count)
    axis.push_back({count * step, LabelOf(count * step, step, unit)});
  return axis;
}

Axis TimeAxis(double milliseconds) {
  constexpr std::array kUnits{std::pair(1e3, " s"), std::pair(6e4, " min"), std::pair(3.6e6, " h"),
                              std::pair(8.64e7, " d")};
  std::pair<double, const char*> unit(1, " ms");
  for (const auto& larger : kUnits) {
    if (milliseconds >= 3 * larger.first) unit = larger;
  }
  const double step = RoundStep(milliseconds / unit.first, 8);
  Axis axis;
  for (int count = 0; count * step * unit.first <= milliseconds; ++count)
    axis.push_back({count * step * unit.first, LabelOf(count * step, step, unit.second)});
  return axis;
}

}  // namespace holdfast::report
