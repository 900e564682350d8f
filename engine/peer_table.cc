#include "engine/peer_table.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "wire/checksum.h"

namespace holdfast {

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

std::vector<Peer*> PeerTable::AllAt(const Locator& locator) const {
  std::vector<Peer*> found;
  const uint64_t hash = wire::Hash(locator.bytes());
  for (auto at = by_locator_.lower_bound({hash, 0});
       at != by_locator_.end() && at->first.first == hash; ++at) {
    const std::vector<Locator>& locators = at->second->address.locators;
    if (std::find(locators.begin(), locators.end(), locator) != locators.end())
      found.push_back(at->second);
  }
  return found;
}

Peer* PeerTable::FindByLocator(const Locator& locator) const {
  const std::vector<Peer*> all = AllAt(locator);
  return all.empty() ? nullptr : all.back();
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
