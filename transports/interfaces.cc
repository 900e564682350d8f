#include "transports/interfaces.h"

#include <fnmatch.h>
#include <sys/socket.h>

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/address_text.h"
#include "base/subnet.h"
#include "base/text.h"

namespace holdfast {
namespace {

constexpr const char* kSeparators = ", \t\r\n";

// One item of the list.
class Pattern {
 public:
  static Result<Pattern> Parse(const std::string& text) {
    Pattern pattern;
    pattern.name_ = text;
    pattern.subnet_ = ParseSubnet(text);
    if (!pattern.subnet_ && text.find('/') != std::string::npos)
      return Invalid(absl::StrCat(Quoted(text), " is not a subnet, such as 10.1.0.0/16"));
    return pattern;
  }

  bool Matches(const InterfaceAddress& interface) const {
    if (subnet_) return interface.has_address() && subnet_->Contains(interface.address.ToLocator());
    const auto fits = [&](const std::string& name) {
      return fnmatch(name_.c_str(), name.c_str(), 0) == 0;
    };
    return fits(interface.name) || std::ranges::any_of(interface.aliases, fits);
  }

 private:
  std::string name_;
  std::optional<Subnet> subnet_;
};

Status NothingSelected(std::string_view list, const std::vector<InterfaceAddress>& candidates) {
  if (candidates.empty()) return {StatusCode::kSystem, "this host has no network interface"};
  std::vector<std::string> names;
  for (const InterfaceAddress& candidate : candidates) {
    if (std::find(names.begin(), names.end(), candidate.name) == names.end())
      names.push_back(candidate.name);
  }
  return Invalid(
      absl::StrCat(Quoted(list), " selects none of the interfaces: ", absl::StrJoin(names, ", ")));
}

}  // namespace

Result<std::vector<InterfaceAddress>> SelectInterfaces(
    std::string_view list, const std::vector<InterfaceAddress>& candidates) {
  std::vector<Pattern> included;
  std::vector<Pattern> excluded;
  bool excluding = false;
  for (absl::string_view item : absl::StrSplit(absl::string_view(list.data(), list.size()),
                                               absl::ByAnyChar(kSeparators), absl::SkipEmpty())) {
    excluding = absl::ConsumePrefix(&item, "^") || excluding;
    if (item.empty()) continue;
    const Result<Pattern> pattern = Pattern::Parse(std::string(item));
    if (!pattern.ok()) return pattern.status();
    (excluding ? excluded : included).push_back(*pattern);
  }
  if (included.empty() && excluded.empty() && !list.empty())
    return NothingSelected(list, candidates);
  if (included.empty()) included.push_back(*Pattern::Parse("*"));

  std::vector<InterfaceAddress> selected;
  std::vector<bool> taken(candidates.size());
  for (const Pattern& pattern : included) {
    for (size_t i = 0; i < candidates.size(); ++i) {
      const auto matches = [&](const Pattern& item) { return item.Matches(candidates[i]); };
      if (taken[i] || !matches(pattern) || std::any_of(excluded.begin(), excluded.end(), matches))
        continue;
      taken[i] = true;
      selected.push_back(candidates[i]);
    }
  }
  if (selected.empty()) return NothingSelected(list, candidates);
  return selected;
}

std::vector<std::string> UnknownInterfaces(const std::string& list,
                                           const std::vector<InterfaceAddress>& candidates) {
  std::vector<std::string> unknown;
  for (const absl::string_view item :
       absl::StrSplit(absl::string_view(list).substr(0, list.find('^')),
                      absl::ByAnyChar(kSeparators), absl::SkipEmpty())) {
    const std::string name(item);
    if (name.find_first_of("*?[/") == std::string::npos && !SelectInterfaces(name, candidates).ok())
      unknown.push_back(name);
  }
  return unknown;
}

}  // namespace holdfast
