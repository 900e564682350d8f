#include "engine/peer_table.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/check.h"
#include "base/counter_fields.h"
#include "base/text.h"
#include "wire/checksum.h"

namespace holdfast {

namespace {

bool IsAt(const Peer& peer, const Locator& locator) {
  return std::ranges::find(peer.address.locators, locator) != peer.address.locators.end();
}

}  // namespace

Peer& PeerTable::Create(const Address& address) {
  Peer& peer = pool_.Create();
  peer.id = PeerId{Pool<Peer>::HandleOf(peer)};
  peer.serial = created_++;
  peer.address.host = address.host;
  peer.address.rank = address.rank;
  SetLocators(peer, address.locators);
  if (address.incarnation != 0) SetIncarnation(peer, address.incarnation);
  return peer;
}

void PeerTable::Destroy(Peer& peer) {
  Check(peer.link == nullptr, "a peer's link ends before its record does");
  for (const LinkStatistics& link : peer.last_links) {
    if (link.interface >= forgotten_.size()) forgotten_.resize(link.interface + 1);
    AddCounters(link.counters, forgotten_[link.interface]);
  }
  SetLocators(peer, {});
  if (FindByIncarnation(peer.address.incarnation) == &peer) {
    by_incarnation_.erase(peer.address.incarnation);
  }
  pool_.Destroy(peer);
}

void PeerTable::SetIncarnation(Peer& peer, uint64_t incarnation) {
  peer.address.incarnation = incarnation;
  by_incarnation_[incarnation] = &peer;
}

Peer* PeerTable::AdoptAlias(const Address& address) {
  for (const Locator& locator : address.locators) {
    Peer* alias = FindByLocator(locator);
    if (alias != nullptr && alias->address.incarnation == 0 && alias->fate.ok() &&
        alias->merged_into == PeerId{}) {
      SetIncarnation(*alias, address.incarnation);
      SetLocators(*alias, address.locators);
      return alias;
    }
  }
  return nullptr;
}

void PeerTable::SetLocators(Peer& peer, std::vector<Locator> locators) {
  for (const Locator& old : peer.address.locators)
    by_locator_.erase({wire::Hash(old.bytes()), peer.serial});
  peer.address.locators = std::move(locators);
  for (const Locator& locator : peer.address.locators)
    by_locator_[{wire::Hash(locator.bytes()), peer.serial}] = &peer;
}

// Peers that have ended leave the index here, but for the newest, so none is walked past twice.
std::vector<Peer*> PeerTable::AllAt(const Locator& locator) {
  std::vector<Peer*> found;
  const uint64_t hash = wire::Hash(locator.bytes());
  const Peer* newest = FindByLocator(locator);
  for (auto at = by_locator_.lower_bound({hash, 0});
       at != by_locator_.end() && at->first.first == hash;) {
    Peer* peer = at->second;
    const bool there = IsAt(*peer, locator);
    if (there && peer->fate.ok()) found.push_back(peer);
    at = there && !peer->fate.ok() && peer != newest ? by_locator_.erase(at) : std::next(at);
  }
  return found;
}

Peer* PeerTable::FindByLocator(const Locator& locator) const {
  const uint64_t hash = wire::Hash(locator.bytes());
  for (auto at = by_locator_.upper_bound({hash, UINT64_MAX});
       at != by_locator_.begin() && (--at)->first.first == hash;) {
    if (IsAt(*at->second, locator)) return at->second;
  }
  return nullptr;
}

void PeerTable::SetDialer(Peer& peer, std::unique_ptr<Dialer> dialer) {
  if (peer.link->dialer) by_dial_nonce_.erase(peer.link->dialer->nonce());
  if (dialer) by_dial_nonce_[dialer->nonce()] = &peer;
  peer.link->dialer = std::move(dialer);
}

void PeerTable::SetSessionIds(Peer& peer, std::optional<SessionIds> ids) {
  last_found_ = {};
  if (peer.link->ids) by_session_.erase(peer.link->ids->incoming);
  if (ids) by_session_[ids->incoming] = &peer;
  peer.link->ids = ids;
}

Status UnknownPeer() {
  return Invalid("no such peer: it was never added, was removed, or is another endpoint's");
}

}  // namespace holdfast
