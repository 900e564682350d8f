#include "reliability/pairing.h"

#include <algorithm>
#include <array>

#include "base/subnet.h"

namespace holdfast {
namespace {

using Ports = std::span<const Transport::Properties>;

bool SameAddress(const Transport::Properties& port, const Locator& remote) {
  return InSubnet(remote, port.locator, AddressBits(remote));
}

bool OnSubnet(const Transport::Properties& port, const Locator& remote) {
  return port.prefix_bits > 0 && InSubnet(remote, port.locator, port.prefix_bits);
}

template <typename Predicate>
bool AnyPort(Ports ports, const Locator& remote, Predicate holds) {
  return std::any_of(ports.begin(), ports.end(),
                     [&](const auto& port) { return holds(port, remote); });
}

// For a peer on this host. Nothing is gained by a second pair, unless the first fails.
std::vector<Pairing> WithinHost(Ports ports, std::span<const Locator> remotes) {
  std::vector<Pairing> pairings;
  for (size_t to = 0; to < remotes.size(); ++to) {
    const auto from = std::find_if(ports.begin(), ports.end(), [&](const auto& port) {
      return SameAddress(port, remotes[to]);
    });
    if (from == ports.end()) return {};
    pairings.push_back(
        {{static_cast<uint8_t>(from - ports.begin()), static_cast<uint8_t>(to)}, /*spare=*/to > 0});
  }
  return pairings;
}

// Those on a shared subnet come first.
std::vector<Pairing> Possible(Ports ports, std::span<const Locator> remotes) {
  std::vector<Pairing> direct;
  std::vector<Pairing> routed;
  for (size_t to = 0; to < remotes.size(); ++to) {
    const Locator& remote = remotes[to];
    if (AnyPort(ports, remote, SameAddress)) continue;
    const bool near = AnyPort(ports, remote, OnSubnet);
    for (size_t from = 0; from < ports.size(); ++from) {
      const Pairing pairing{{static_cast<uint8_t>(from), static_cast<uint8_t>(to)}, /*spare=*/true};
      if (OnSubnet(ports[from], remote)) direct.push_back(pairing);
      if (!near && ports[from].locator.kind() == remote.kind()) routed.push_back(pairing);
    }
  }
  direct.insert(direct.end(), routed.begin(), routed.end());
  return direct;
}

std::vector<Pairing> PairInterfaces(Ports ports, std::span<const Locator> remotes) {
  std::vector<Pairing> pairings = WithinHost(ports, remotes);
  if (!pairings.empty()) return pairings;
  pairings = Possible(ports, remotes);
  std::array<bool, Address::kMaxLocators> port_used{};
  std::array<bool, Address::kMaxLocators> remote_used{};
  for (const bool both_ends_free : {true, false}) {
    for (Pairing& pairing : pairings) {
      bool& port = port_used[pairing.id.from];
      bool& remote = remote_used[pairing.id.to];
      // Routed pairs that share an end are likely to share its link too.
      const bool direct = OnSubnet(ports[pairing.id.from], remotes[pairing.id.to]);
      if (both_ends_free ? port || remote : (port && remote) || !direct) continue;
      pairing.spare = false;
      port = remote = true;
    }
  }
  return pairings;
}

}  // namespace

std::span<const Locator> InterfacesOf(std::span<const Locator> locators) {
  return !locators.empty() && IsLocal(locators.back()) ? locators.first(locators.size() - 1)
                                                       : locators;
}

std::vector<Pairing> PairPorts(Ports ports, std::span<const Locator> remotes) {
  const bool has_local = IsLocal(ports.back().locator);
  const Ports own = ports.first(ports.size() - (has_local ? 1 : 0));
  std::vector<Pairing> pairings = PairInterfaces(own, InterfacesOf(remotes));
  if (!has_local || remotes.empty() || !SameAddress(ports.back(), remotes.back())) return pairings;
  for (Pairing& pairing : pairings) pairing.spare = true;
  pairings.insert(pairings.begin(),
                  Pairing{wire::RailId{static_cast<uint8_t>(own.size()),
                                       static_cast<uint8_t>(remotes.size() - 1)}});
  return pairings;
}

}  // namespace holdfast
