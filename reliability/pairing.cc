#include "reliability/pairing.h"

#include <algorithm>
#include <array>

#include "base/subnet.h"

namespace holdfast {
namespace {

using Interfaces = std::span<const Transport::Properties>;

bool SameAddress(const Transport::Properties& interface, const Locator& remote) {
  return InSubnet(remote, interface.locator, AddressBits(remote));
}

bool OnSubnet(const Transport::Properties& interface, const Locator& remote) {
  return interface.prefix_bits > 0 && InSubnet(remote, interface.locator, interface.prefix_bits);
}

template <typename Predicate>
bool AnyInterface(Interfaces interfaces, const Locator& remote, Predicate holds) {
  return std::any_of(interfaces.begin(), interfaces.end(),
                     [&](const auto& interface) { return holds(interface, remote); });
}

// For a peer on this host. Nothing is gained by a second pair, unless the first fails.
std::vector<Pairing> WithinHost(Interfaces interfaces, std::span<const Locator> remotes) {
  std::vector<Pairing> pairings;
  for (size_t to = 0; to < remotes.size(); ++to) {
    if (remotes[to] == Locator()) continue;  // It is of a kind that only a later release knows.
    const auto from =
        std::find_if(interfaces.begin(), interfaces.end(),
                     [&](const auto& interface) { return SameAddress(interface, remotes[to]); });
    if (from == interfaces.end()) return {};
    pairings.push_back({{static_cast<uint8_t>(from - interfaces.begin()), static_cast<uint8_t>(to)},
                        /*spare=*/!pairings.empty()});
  }
  return pairings;
}

// Those on a shared subnet come first.
std::vector<Pairing> Possible(Interfaces interfaces, std::span<const Locator> remotes) {
  std::vector<Pairing> direct;
  std::vector<Pairing> routed;
  for (size_t to = 0; to < remotes.size(); ++to) {
    const Locator& remote = remotes[to];
    if (AnyInterface(interfaces, remote, SameAddress)) continue;
    const bool near = AnyInterface(interfaces, remote, OnSubnet);
    for (size_t from = 0; from < interfaces.size(); ++from) {
      const Pairing pairing{{static_cast<uint8_t>(from), static_cast<uint8_t>(to)}, /*spare=*/true};
      if (OnSubnet(interfaces[from], remote)) direct.push_back(pairing);
      if (!near && interfaces[from].locator.kind() == remote.kind()) routed.push_back(pairing);
    }
  }
  direct.insert(direct.end(), routed.begin(), routed.end());
  return direct;
}

std::vector<Pairing> PairNetworkInterfaces(Interfaces interfaces,
                                           std::span<const Locator> remotes) {
  std::vector<Pairing> pairings = WithinHost(interfaces, remotes);
  if (!pairings.empty()) return pairings;
  pairings = Possible(interfaces, remotes);
  std::array<bool, Address::kMaxLocators> interface_used{};
  std::array<bool, Address::kMaxLocators> remote_used{};
  for (const bool both_ends_free : {true, false}) {
    for (Pairing& pairing : pairings) {
      bool& interface = interface_used[pairing.id.from];
      bool& remote = remote_used[pairing.id.to];
      // Routed pairs that share an end are likely to share its link too.
      const bool direct = OnSubnet(interfaces[pairing.id.from], remotes[pairing.id.to]);
      if (both_ends_free ? interface || remote : (interface && remote) || !direct) continue;
      pairing.spare = false;
      interface = remote = true;
    }
  }
  return pairings;
}

}  // namespace

std::span<const Locator> NetworkLocators(std::span<const Locator> locators) {
  return !locators.empty() && IsLocal(locators.back()) ? locators.first(locators.size() - 1)
                                                       : locators;
}

std::vector<Pairing> PairInterfaces(Interfaces interfaces, std::span<const Locator> remotes) {
  const bool has_local = IsLocal(interfaces.back().locator);
  const Interfaces own = interfaces.first(interfaces.size() - (has_local ? 1 : 0));
  std::vector<Pairing> pairings = PairNetworkInterfaces(own, NetworkLocators(remotes));
  if (!has_local || remotes.empty() || !SameAddress(interfaces.back(), remotes.back()))
    return pairings;
  for (Pairing& pairing : pairings) pairing.spare = true;
  pairings.insert(pairings.begin(),
                  Pairing{wire::RailId{static_cast<uint8_t>(own.size()),
                                       static_cast<uint8_t>(remotes.size() - 1)}});
  return pairings;
}

}  // namespace holdfast
