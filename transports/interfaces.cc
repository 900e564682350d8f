#include "transports/interfaces.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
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
    const size_t slash = text.find('/');
    const std::string host = text.substr(0, slash);
    SocketAddress network;
    if (inet_pton(AF_INET, host.c_str(), &network.v4.sin_addr) == 1) {
      network.any.sa_family = AF_INET;
    } else if (inet_pton(AF_INET6, host.c_str(), &network.v6.sin6_addr) == 1) {
      network.any.sa_family = AF_INET6;
    }
    if (network.any.sa_family != AF_UNSPEC) pattern.network_ = network.ToLocator();
    const size_t most = AddressBits(pattern.network_);
    pattern.name_ = text;
    pattern.prefix_ = most;
    if (slash != std::string::npos &&
        (most == 0 || !absl::SimpleAtoi(text.substr(slash + 1), &pattern.prefix_) ||
         pattern.prefix_ > most)) {
      return Invalid(absl::StrCat(Quoted(text), " is not a subnet, such as 10.1.0.0/16"));
    }
    return pattern;
  }

  bool Matches(const InterfaceAddress& interface) const {
    if (network_ == Locator()) return fnmatch(name_.c_str(), interface.name.c_str(), 0) == 0;
    return InSubnet(interface.address.ToLocator(), network_, prefix_);
  }

 private:
  std::string name_;
  Locator network_;  // Of a subnet.
  size_t prefix_ = 0;
};

Status NothingSelected(std::string_view list, const std::vector<InterfaceAddress>& candidates) {
  if (candidates.empty()) return {StatusCode::kSystem, "no network interface has an address"};
  std::vector<std::string> names;
  for (const InterfaceAddress& candidate : candidates) {
    if (std::find(names.begin(), names.end(), candidate.name) == names.end())
      names.push_back(candidate.name);
  }
  return Invalid(
      absl::StrCat(Quoted(list), " selects none of the interfaces: ", absl::StrJoin(names, ", ")));
}

// Loopback is used only if no other link is up, and IPv6 only where there is no IPv4.
bool Redundant(const InterfaceAddress& one, const std::vector<InterfaceAddress>& selected,
               bool by_default) {
  return std::any_of(selected.begin(), selected.end(), [&](const InterfaceAddress& other) {
    return (by_default && one.loopback && !other.loopback && other.running) ||
           (one.address.is_v6() && !other.address.is_v6() && other.name == one.name);
  });
}

bool SharesSubnet(const InterfaceAddress& one, const std::vector<InterfaceAddress>& all) {
  return std::any_of(all.begin(), all.end(), [&](const InterfaceAddress& other) {
    return other.name != one.name && !one.loopback &&
           InSubnet(one.address.ToLocator(), other.address.ToLocator(), other.prefix_bits);
  });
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

std::vector<std::string> UnknownInterfaces(const std::string& list) {
  std::vector<std::string> unknown;
  for (const absl::string_view item :
       absl::StrSplit(absl::string_view(list).substr(0, list.find('^')),
                      absl::ByAnyChar(kSeparators), absl::SkipEmpty())) {
    const std::string name(item);
    if (name.find_first_of("*?[/") == std::string::npos &&
        !SelectInterfaces(name, InterfaceAddresses()).ok())
      unknown.push_back(name);
  }
  return unknown;
}

Result<std::vector<Binding>> PlanBindings(const EndpointOptions& options,
                                          const std::vector<InterfaceAddress>& all) {
  const PortRange ports = options.ports;
  if (ports.low > ports.high || (ports.low == 0 && ports.high != 0)) {
    return Invalid("a port range must run upwards from at least 1");
  }
  uint16_t port = 0;
  if (!options.bind.empty()) {
    const Result<SocketAddress> named = SocketAddress::Resolve(options.bind);
    if (!named.ok()) return named.status();
    port = named->port();
    if (!named->is_wildcard() || options.interfaces.empty()) {
      Binding binding{{}, ports};
      for (const InterfaceAddress& interface : all) {
        if (interface.address.ToLocator() == named->WithPort(0).ToLocator())
          binding = {interface, ports};
      }
      binding.address = *named;
      return std::vector{binding};
    }
  }
  const Result<std::vector<InterfaceAddress>> selected = SelectInterfaces(options.interfaces, all);
  if (!selected.ok()) return selected.status();
  std::vector<Binding> bindings;
  for (const InterfaceAddress& interface : *selected) {
    // The last locator is the local one.
    if (bindings.size() == Address::kMaxLocators - 1 ||
        Redundant(interface, *selected,
                  options.interfaces.empty() || options.interfaces.starts_with('^')))
      continue;
    bindings.push_back({interface, ports, SharesSubnet(interface, all)});
    bindings.back().address = interface.address.WithPort(port);
  }
  return bindings;
}

Result<SocketAddress> Bind(int socket, const Binding& binding) {
  const PortRange ports = binding.ports;
  const bool ranged = binding.address.port() == 0 && ports.low != 0;
  const int count = ranged ? ports.high - ports.low + 1 : 1;
  int error = EADDRINUSE;
  // Processes that start together then seldom try the same ports.
  for (int step = 0; step < count && error == EADDRINUSE; ++step) {
    SocketAddress address = binding.address;
    if (ranged)
      address = address.WithPort(static_cast<uint16_t>(ports.low + (getpid() + step) % count));
    socklen_t size = address.size();
    if (bind(socket, &address.any, size) == 0 && getsockname(socket, &address.any, &size) == 0)
      return address;
    error = errno;
  }
  return SystemError(
      absl::StrCat(
          "cannot listen on ", binding.address.ToString(),
          ranged ? absl::StrCat(" at any port of the range ", ports.low, "-", ports.high) : ""),
      error);
}

}  // namespace holdfast
