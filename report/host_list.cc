#include "report/host_list.h"

#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace holdfast::report {

namespace {

using Names = std::vector<std::string>;

constexpr size_t kLongestName = 255;

Status TooMany() { return Invalid(absl::StrCat("a list may have at most ", kMaxHosts, " hosts")); }

// What is between two brackets.
Result<Names> ExpandRanges(const std::string& ranges) {
  Names numbers;
  for (const absl::string_view range : absl::StrSplit(ranges, ',')) {
    const std::pair<std::string, std::string> ends = absl::StrSplit(range, absl::MaxSplits('-', 1));
    uint32_t first = 0;
    uint32_t last = 0;
    if (ends.first.size() > kLongestName || !absl::SimpleAtoi(ends.first, &first) ||
        !absl::SimpleAtoi(ends.first == range ? ends.first : ends.second, &last) || last < first)
      return Invalid("expected a number or a range such as 01-16, not " +
                     Excerpt(std::string(range)));
    if (last - first >= kMaxHosts - numbers.size()) return TooMany();
    const auto width = static_cast<int>(absl::StripAsciiWhitespace(ends.first).size());
    for (uint64_t number = first; number <= last; ++number)
      numbers.push_back(absl::StrFormat("%0*d", width, number));
  }
  return numbers;
}

bool IsSeparator(char letter) { return letter == ',' || absl::ascii_isspace(letter); }

// Takes one item from the front.
Result<Names> ExpandItem(std::string_view& list) {
  Names names{""};
  while (!list.empty() && !IsSeparator(list.front())) {
    const bool bracket = list.front() == '[';
    const size_t end = bracket ? list.find(']') : 0;
    if (end == std::string_view::npos || list.front() == ']')
      return Invalid("a bracket has no partner in " + Excerpt(list));
    const Result<Names> endings = bracket ? ExpandRanges(std::string(list.substr(1, end - 1)))
                                          : Names{std::string(1, list.front())};
    if (!endings.ok()) return endings.status();
    if (names.size() * endings->size() > kMaxHosts) return TooMany();
    for (const std::string& start : std::exchange(names, {})) {
      for (const std::string& ending : *endings) names.push_back(start + ending);
    }
    if (names.back().size() > kLongestName)
      return Invalid("too long for a host's name: " + Excerpt(names.back()));
    list.remove_prefix(end + 1);
  }
  return names;
}

}  // namespace

Result<Names> ExpandHosts(std::string_view list) {
  Names hosts;
  std::set<std::string> seen;
  for (size_t named = 0; !list.empty();) {
    if (IsSeparator(list.front())) {
      list.remove_prefix(1);
      continue;
    }
    const Result<Names> names = ExpandItem(list);
    if (!names.ok()) return names.status();
    named += names->size();
    if (named > kMaxHosts) return TooMany();
    for (const std::string& name : *names) {
      if (seen.insert(name).second) hosts.push_back(name);
    }
  }
  return hosts;
}

}  // namespace holdfast::report
