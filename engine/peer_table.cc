#include "engine/peer_table.h"

#include <utility>

#include "base/check.h"

namespace holdfast {

Peer& PeerTable::Create(const Address& address) {
  Peer& peer = pool_.Create();
  peer.id = PeerId{Pool<Peer>::HandleOf(peer)};
  peer.address = address;
  by_locator_[address.locator] = &peer;
  if (address.incarnation != 0) SetIncarnation(peer, address.incarnation);
  return peer;
}

void PeerTable::Destroy(Peer& peer) {
  Check(peer.link == nullptr, "a peer's link ends before its record does");
  if (FindByLocator(peer.address.locator) == &peer) by_locator_.erase(peer.address.locator);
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
  Peer* alias = FindByLocator(address.locator);
  if (alias == nullptr || alias->address.incarnation != 0 || !alias->fate.ok() ||
      alias->merged_into != PeerId{}) {
    return nullptr;
  }
  SetIncarnation(*alias, address.incarnation);
  return alias;
}

void PeerTable::SetDialer(Peer& peer, std::unique_ptr<Dialer> dialer) {
  if (peer.link->dialer) by_dial_nonce_.erase(peer.link->dialer->nonce());
  if (dialer) by_dial_nonce_[dialer->nonce()] = &peer;
  peer.link->dialer = std::move(dialer);
}

void PeerTable::SetSessionIds(Peer& peer, std::optional<SessionIds> ids) {
  if (peer.link->ids) by_session_.erase(peer.link->ids->incoming);
  if (ids) by_session_[ids->incoming] = &peer;
  peer.link->ids = ids;
}

Status UnknownPeer() {
  return {StatusCode::kInvalidArgument, "no such peer: it was removed, or is another endpoint's"};
}

}  // namespace holdfast
