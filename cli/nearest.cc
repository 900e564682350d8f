#include "cli/nearest.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

namespace holdfast::cli {

namespace {

// Levenshtein's.
size_t Distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i)
      diagonal = std::exchange(
          row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter != b[i - 1] ? 1 : 0)}));
  }
  return row.back();
}

}  // namespace

std::string DidYouMean(const std::string& typed, std::span<const std::string> names) {
  const std::string lower = absl::AsciiStrToLower(typed);
  std::string suggestion;
  size_t least = 3;
  for (const std::string& name : names) {
    const bool abbreviates = lower.size() > 2 && name.starts_with(lower);
    const size_t distance = abbreviates ? 1 : Distance(lower, name);
    if (distance >= least) continue;
    least = distance;
    suggestion = "; did you mean " + name + "?";
  }
  return suggestion;
}

}  // namespace holdfast::cli
