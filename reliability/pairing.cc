#include "reliability/pairing.h"

#include <algorithm>
#include <array>
#include <functional>
#include <tuple>

#include "base/subnet.h"

namespace holdfast {
namespace {

using Interfaces = std::span<const OwnInterface>;
using Rank = Pairing::Rank;

// The peer may have no route back to the address that ours would have us send from.
constexpr size_t kOtherSources = 2;

struct Candidate : Pairing {
  Realm realm = Realm::kNone;
  bool direct = false;  // The two are on one subnet.
};

wire::RailId IdOf(size_t from, size_t to) {
  return {static_cast<uint8_t>(from), static_cast<uint8_t>(to)};
}

size_t PlaceOfOwn(Interfaces interfaces, const Locator& remote) {
  return std::ranges::find_if(interfaces,
                              [&](const OwnInterface& one) {
                                return one.usable && SameHostAddress(remote, one.locator);
                              }) -
         interfaces.begin();
}

bool OnSubnet(const OwnInterface& interface, const Locator& remote) {
  return interface.prefix_bits > 0 && InSubnet(remote, interface.locator, interface.prefix_bits);
}

// The bits of its longest route to `remote`, plus 1. It is 0 with no route, and -1 if the two
// cannot be paired at all.
int Closeness(const OwnInterface& interface, const Locator& remote) {
  if (!interface.usable || interface.locator.kind() != remote.kind() ||
      RealmOf(interface.locator) != RealmOf(remote))
    return -1;
  int closeness = OnSubnet(interface, remote) ? interface.prefix_bits + 1 : 0;
  for (const Subnet& route : interface.routes) {
    if (route.bits >= closeness && route.Contains(remote)) closeness = route.bits + 1;
  }
  return closeness;
}

// A link-local address would go round a firewall that the site has set for its real ones. So it is
// used only on a device that has no other, or whose subnet another device shares: there the kernel
// may take IPv4 by the wrong one, and a link-local address is tied to its own.
bool NeedsLinkLocal(Interfaces interfaces, const std::string& device) {
  bool has_other = false;
  for (const OwnInterface& one : interfaces) {
    if (one.name != device || !one.usable || RealmOf(one.locator) == Realm::kLinkLocal) continue;
    has_other = true;
    if (std::ranges::any_of(interfaces, [&](const OwnInterface& other) {
          return other.name != device && other.prefix_bits == one.prefix_bits &&
                 OnSubnet(other, one.locator);
        }))
      return true;
  }
  return !has_other;
}

void AddCandidates(Interfaces interfaces, const Locator& remote, size_t to,
                   std::vector<Candidate>& candidates) {
  std::vector<int> closeness;
  for (const OwnInterface& one : interfaces) closeness.push_back(Closeness(one, remote));
  const int best = std::ranges::max(closeness);
  const bool near =
      OnSubnet(interfaces[std::ranges::find(closeness, best) - closeness.begin()], remote);
  size_t other_sources = near ? 0 : kOtherSources;
  for (size_t from = 0; from < interfaces.size(); ++from) {
    const OwnInterface& one = interfaces[from];
    // Loopback reaches this host's other addresses, and they reach it.
    const bool within_host = best < 0 && one.usable && one.locator.kind() == remote.kind() &&
                             std::max(RealmOf(one.locator), RealmOf(remote)) == Realm::kLoopback;
    if (best >= 0 && closeness[from] == best) {
      candidates.push_back(
          {{IdOf(from, to), Rank::kSpare}, RealmOf(remote), OnSubnet(one, remote)});
    } else if ((closeness[from] >= 0 || within_host) && other_sources > 0) {
      --other_sources;
      candidates.push_back({{IdOf(from, to), Rank::kLastResort}, RealmOf(remote)});
    }
  }
}

// Every peer may have link-local and loopback addresses, and they say nothing of where it is.
void DemoteLesserRealms(Interfaces interfaces, std::vector<Candidate>& candidates) {
  if (std::ranges::none_of(candidates, [](const Candidate& one) {
        return one.rank == Rank::kSpare && one.realm < Realm::kLoopback;
      }))
    return;
  std::erase_if(candidates, [&](const Candidate& one) {
    return one.realm == Realm::kLinkLocal &&
           !NeedsLinkLocal(interfaces, interfaces[one.id.from].name);
  });
  for (Candidate& one : candidates) {
    if (one.realm >= Realm::kLoopback) one.rank = Rank::kLastResort;
  }
}

void ChooseLikely(Interfaces interfaces, std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, {}, [](const Candidate& one) {
    return std::tuple(one.rank, !one.direct, one.realm);
  });
  std::array<bool, Address::kMaxLocators> interface_used{};
  std::array<bool, Address::kMaxLocators> remote_used{};
  for (const bool both_ends_free : {true, false}) {
    for (Candidate& one : candidates) {
      if (std::ranges::any_of(candidates, [&](const Candidate& other) {
            return other.rank == Rank::kLikely && other.realm != one.realm &&
                   interfaces[other.id.from].name == interfaces[one.id.from].name;
          }))
        one.rank = Rank::kLastResort;
      bool& interface = interface_used[one.id.from];
      bool& remote = remote_used[one.id.to];
      // Routed pairs that share an end are likely to share its link too.
      if (one.rank != Rank::kSpare ||
          (both_ends_free ? interface || remote : (interface && remote) || !one.direct))
        continue;
      one.rank = Rank::kLikely;
      interface = remote = true;
    }
  }
}

}  // namespace

bool IsRouted(const OwnInterface& interface, const Locator& remote) {
  return RealmOf(remote) <= Realm::kIpv6 && !OnSubnet(interface, remote) &&
         !SameHostAddress(interface.locator, remote);
}

bool IsOnThisHost(Interfaces interfaces, std::span<const Locator> remotes) {
  return std::ranges::all_of(remotes, [&](const Locator& remote) {
    return RealmOf(remote) >= Realm::kLocal ||
           std::ranges::any_of(interfaces, [&](const OwnInterface& one) {
             return SameHostAddress(remote, one.locator);
           });
  });
}

std::vector<Pairing> PairNetworkInterfaces(Interfaces interfaces,
                                           std::span<const Locator> remotes) {
  const bool on_this_host = IsOnThisHost(interfaces, remotes);
  std::vector<Candidate> candidates;
  for (size_t to = 0; to < remotes.size(); ++to) {
    const Realm realm = RealmOf(remotes[to]);
    if (realm >= Realm::kLocal) continue;
    if (const size_t own = PlaceOfOwn(interfaces, remotes[to]); own == interfaces.size()) {
      AddCandidates(interfaces, remotes[to], to, candidates);
    } else if (on_this_host) {
      candidates.push_back({{IdOf(own, to), Rank::kSpare}, realm});
    }
  }
  DemoteLesserRealms(interfaces, candidates);
  if (!on_this_host) ChooseLikely(interfaces, candidates);
  std::ranges::stable_sort(candidates, {}, &Pairing::rank);
  if (!candidates.empty()) candidates.front().rank = Rank::kLikely;
  return {candidates.begin(), candidates.end()};
}

std::vector<Pairing> PairInterfaces(Interfaces interfaces, std::span<const Locator> remotes) {
  std::vector<Pairing> pairings = PairNetworkInterfaces(interfaces, remotes);
  const size_t to = PlaceOfLocal(remotes);
  const size_t from = to < remotes.size() ? PlaceOfOwn(interfaces, remotes[to]) : interfaces.size();
  if (from == interfaces.size()) return pairings;
  for (Pairing& pairing : pairings) pairing.rank = std::max(pairing.rank, Rank::kSpare);
  pairings.insert(pairings.begin(), Pairing{IdOf(from, to)});
  return pairings;
}

}  // namespace holdfast
