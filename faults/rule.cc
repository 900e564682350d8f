#include "faults/rule.h"

#include <fnmatch.h>

#include <algorithm>

namespace holdfast {

namespace {

bool AnyMatches(const std::vector<std::string>& patterns, const std::string& name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  });
}

std::string WithoutPort(const Locator& locator) {
  std::string text = locator.ToString();
  text.resize(std::min(text.size(), text.rfind(':')));
  return text.starts_with('[') ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

bool Selection::Selects(std::optional<uint64_t> number, const std::string& name) const {
  const auto has_number = [&](const Span& span) { return number && span.Contains(*number); };
  if (empty() || std::any_of(numbers.begin(), numbers.end(), has_number)) return true;
  return !patterns.empty() && !name.empty() &&
         (AnyMatches(patterns, name) || AnyMatches(patterns, name.substr(0, name.find('.'))));
}

bool Selection::Selects(const Address& peer) const {
  if (Selects(peer.rank, peer.host)) return true;
  return !patterns.empty() &&
         std::any_of(peer.locators.begin(), peer.locators.end(), [&](const Locator& locator) {
           return AnyMatches(patterns, WithoutPort(locator));
         });
}

bool Schedule::Covers(Duration time) const {
  if (time < at) return false;
  return (period > Duration{} ? (time - at) % period : time - at) < lasts;
}

bool Schedule::Picks(uint64_t count) const {
  if (!nth) return true;
  if (stride == 0 || count < nth->first) return nth->Contains(count);
  return nth->Contains(nth->first + (count - nth->first) % stride);
}

Duration Schedule::NextStart(Duration time) const {
  if (time <= at) return at;
  if (period == Duration{}) return kForever;
  return time + (period - (time - at) % period) % period;
}

}  // namespace holdfast
