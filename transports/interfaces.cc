#include "transports/interfaces.h"

#include <arpa/inet.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace holdfast {
namespace {

// One item of the list.
class Pattern {
 public:
  static Result<Pattern> Parse(const std::string& text) {
    Pattern pattern;
    const size_t slash = text.find('/');
    const std::string host = text.substr(0, slash);
    size_t most = 0;
    if (inet_pton(AF_INET, host.c_str(), pattern.network_.data()) == 1) {
      pattern.kind_ = Locator::Kind::kIpv4;
      most = 32;
    } else if (inet_pton(AF_INET6, host.c_str(), pattern.network_.data()) == 1) {
      pattern.kind_ = Locator::Kind::kIpv6;
      most = 128;
    }
    pattern.name_ = text;
    pattern.prefix_ = most;
    if (slash != std::string::npos &&
        (most == 0 || !absl::SimpleAtoi(text.substr(slash + 1), &pattern.prefix_) ||
         pattern.prefix_ > most)) {
      return Status(StatusCode::kInvalidArgument,
                    absl::StrCat(Quoted(text), " is not a subnet, such as 10.1.0.0/16"));
    }
    return pattern;
  }

  bool Matches(const InterfaceAddress& interface) const {
    if (kind_ == Locator::Kind::kNone)
      return fnmatch(name_.c_str(), interface.name.c_str(), 0) == 0;
    const Locator locator = interface.address.ToLocator();
    if (locator.kind() != kind_) return false;
    for (size_t bit = 0; bit < prefix_; ++bit) {
      const std::byte differences = locator.bytes()[bit / 8] ^ network_[bit / 8];
      if ((differences & (std::byte{0x80} >> (bit % 8))) != std::byte{}) return false;
    }
    return true;
  }

 private:
  std::string name_;
  Locator::Kind kind_ = Locator::Kind::kNone;  // Of a subnet.
  std::array<std::byte, sizeof(in6_addr)> network_{};
  size_t prefix_ = 0;
};

Status NothingSelected(std::string_view list, const std::vector<InterfaceAddress>& candidates) {
  if (candidates.empty()) return {StatusCode::kSystem, "no network interface is up"};
  std::vector<std::string> names;
  for (const InterfaceAddress& candidate : candidates) {
    if (std::find(names.begin(), names.end(), candidate.name) == names.end())
      names.push_back(candidate.name);
  }
  return {StatusCode::kInvalidArgument,
          absl::StrCat(Quoted(list), " selects none of the interfaces that are up: ",
                       absl::StrJoin(names, ", "))};
}

}  // namespace

Result<std::vector<InterfaceAddress>> SelectInterfaces(
    std::string_view list, const std::vector<InterfaceAddress>& candidates) {
  std::vector<Pattern> included;
  std::vector<Pattern> excluded;
  bool excluding = false;
  for (absl::string_view item : absl::StrSplit(absl::string_view(list.data(), list.size()),
                                               absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty())) {
    excluding = absl::ConsumePrefix(&item, "^") || excluding;
    const Result<Pattern> pattern = Pattern::Parse(std::string(item));
    if (!pattern.ok()) return pattern.status();
    (excluding ? excluded : included).push_back(*pattern);
  }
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

Result<SocketAddress> ResolveBind(std::string_view bind, std::string_view interfaces) {
  uint16_t port = 0;
  if (!bind.empty()) {
    Result<SocketAddress> named = SocketAddress::Resolve(bind);
    if (!named.ok() || !named->is_wildcard() || interfaces.empty()) return named;
    port = named->port();
  }
  const Result<std::vector<InterfaceAddress>> selected =
      SelectInterfaces(interfaces, InterfaceAddresses());
  if (!selected.ok()) return selected.status();
  return selected->front().address.WithPort(port);
}

}  // namespace holdfast
