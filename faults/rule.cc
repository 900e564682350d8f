#include "faults/rule.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/address_text.h"
#include "base/random.h"
#include "base/text.h"

namespace holdfast {

namespace {

bool AnyMatches(const std::vector<std::string>& patterns, const std::string& name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  });
}

std::string BareAddress(const Locator& locator) {
  const std::string text = WithoutPort(locator.ToString());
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
           return AnyMatches(patterns, BareAddress(locator));
         });
}

bool FaultRule::aimed() const {
  return !ranks.empty() || random_rank || !hosts.empty() || !peers.empty() || !rails.empty() ||
         paths > 1 || kinds != 0 || !tags.empty() || sizes || schedule != Schedule();
}

Status ChooseVictims(FaultRules& rules, uint64_t seed, std::optional<uint32_t> ranks) {
  for (size_t place = 0; place < rules.size(); ++place) {
    FaultRule& rule = rules[place];
    if (!rule.random_rank) continue;
    Span among = rule.ranks.empty() ? Span{0, UINT64_MAX} : rule.ranks.numbers.front();
    if (ranks.value_or(0) > among.first) among.last = std::min<uint64_t>(among.last, *ranks - 1);
    if (among.last == UINT64_MAX)
      return Invalid(absl::StrCat("the rule ", Quoted(rule.text),
                                  " needs a range, such as rank=random:0-7: no launcher has said "
                                  "how many ranks there are"));
    const uint64_t victim =
        among.first + Random(Mix(seed, place)).Below(among.last - among.first + 1);
    rule.ranks.numbers = {{victim, victim}};
  }
  return {};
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
