#include "connection/send_errors.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reliability/pairing.h"

namespace holdfast {
namespace {

constexpr size_t kMaxEntries = 32;

std::string WhatCameBack(int error) {
  if (error == 0) return "no answer";
  if (error == SendErrors::kAnotherEndpoint) return "another endpoint answers";
  return std::generic_category().message(error);
}

// For the likeliest way.
const char* CureFor(int error, bool ever_answered) {
  switch (error) {
    case ECONNREFUSED:
      return "Its process has ended, or a firewall on its host rejects UDP. If so, open a range of "
             "ports, and name it in FI_HOLDFAST_PORT_RANGE";
    case EPERM:
    case EACCES:
      return "A firewall on this host or on the way rejects UDP. Open a range of ports, and name "
             "it "
             "in FI_HOLDFAST_PORT_RANGE";
    case ENETUNREACH:
    case ENETDOWN:
    case ENODEV:
    case EINVAL:
    case EADDRNOTAVAIL:
      return "This host has no route there, or its interface is down. Check `ip route get`, or "
             "name "
             "a network that both hosts are on in FI_HOLDFAST_IFACE";
    case EHOSTUNREACH:
      return "Its host is down or on another network, or a firewall rejects UDP. Check the link, "
             "then FI_HOLDFAST_IFACE and FI_HOLDFAST_PORT_RANGE";
    case SendErrors::kAnotherEndpoint:
      return "Several hosts have that address. Name a network that both are on in "
             "FI_HOLDFAST_IFACE";
    default:
      return ever_answered ? "Its process may be stopped, or its host or the network may be down"
                           : "A firewall probably drops UDP. Open a range of ports, and name it in "
                             "FI_HOLDFAST_PORT_RANGE; or name another network in FI_HOLDFAST_IFACE";
  }
}

std::string NetworkAddresses(std::span<const Locator> locators) {
  std::vector<std::string> texts;
  for (const Locator& locator : locators) {
    if (RealmOf(locator) < Realm::kLocal) texts.push_back(locator.ToString());
  }
  return texts.empty() ? "none" : absl::StrJoin(texts, ", ");
}

}  // namespace

void SendErrors::Add(const Route& to, int error) {
  const Route way{to.remote, to.interface};
  std::erase_if(latest_, [&](const Entry& entry) { return entry.to == way; });
  if (latest_.size() == kMaxEntries) latest_.erase(latest_.begin());
  latest_.push_back({way, error});
}

int SendErrors::ErrorAt(const Route& to) const {
  const auto found = std::ranges::find(latest_, to, &Entry::to);
  return found != latest_.end() ? found->error : 0;
}

std::string SendErrors::DescribeLast() const {
  return latest_.empty() ? "" : " (last error: " + WhatCameBack(latest_.back().error) + ")";
}

std::string SendErrors::Explain(std::span<const OwnInterface> interfaces, const Address& peer,
                                bool ever_answered) const {
  const std::vector<Pairing> pairings = PairInterfaces(interfaces, peer.locators);
  if (pairings.empty()) {
    std::vector<Locator> own;
    for (const OwnInterface& one : interfaces) own.push_back(one.usable ? one.locator : Locator());
    return absl::StrCat("none of its addresses (", NetworkAddresses(peer.locators),
                        ") can be reached from one of this host's (", NetworkAddresses(own),
                        "). Give both an address of one family, or check FI_HOLDFAST_IFACE");
  }
  const auto error_of = [&](const Pairing& pairing) {
    return ErrorAt({peer.locators[pairing.id.to], pairing.id.from});
  };
  const auto describe = [&](std::string* out, const Pairing& pairing) {
    const OwnInterface& from = interfaces[pairing.id.from];
    absl::StrAppend(out, "from ", from.name, from.name.empty() ? "" : " ", from.locator.ToString(),
                    " to ", peer.locators[pairing.id.to].ToString(), " (",
                    WhatCameBack(error_of(pairing)), ")");
  };
  const std::string tries = absl::StrJoin(pairings, ", ", describe);
  const Realm realm = RealmOf(interfaces[pairings.front().id.from].locator);
  if (realm == Realm::kOpaque || realm == Realm::kLocal) return "still trying " + tries;
  return absl::StrCat("still trying UDP ", tries, ". ",
                      CureFor(error_of(pairings.front()), ever_answered));
}

}  // namespace holdfast
