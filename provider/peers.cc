#include "provider/peers.h"

#include <algorithm>
#include <utility>

#include "provider/errors.h"

namespace holdfast::provider {

fi_addr_t Peers::IndexOf(PeerId peer) const {
  const auto found = indexes_.find(peer);
  return found == indexes_.end() ? FI_ADDR_NOTAVAIL : found->second;
}

void Peers::OnInserted(fi_addr_t index, const Address& address) {
  Result<PeerId> peer = endpoint_->AddPeer(address);
  if (peer.ok() && IndexOf(*peer) == FI_ADDR_NOTAVAIL && lost_.erase(*peer) > 0) {
    indexes_.erase(*peer);
    static_cast<void>(endpoint_->RemovePeer(*peer));
    peer = endpoint_->AddPeer(address);
  }
  if (!peer.ok()) {
    Complain(peer.status());  // Operations that name the address are then refused.
    return;
  }
  if (index >= peers_.size()) peers_.resize(index + 1);
  peers_[index] = *peer;
  any_twice_ = any_twice_ || IndexOf(*peer) != FI_ADDR_NOTAVAIL;
  indexes_[*peer] = index;
}

void Peers::OnRemoved(fi_addr_t index) {
  const std::optional<PeerId> peer = Find(index);
  if (!peer) return;
  peers_[index].reset();
  const auto other = any_twice_ ? std::find(peers_.begin(), peers_.end(), peer) : peers_.end();
  indexes_[*peer] = other == peers_.end() ? FI_ADDR_NOTAVAIL : other - peers_.begin();
}

void Peers::OnEvent(const Completion& event) {
  // A peer that closed did not want what it had not received: MPI_Finalize does that.
  if (event.kind != Completion::Kind::kPeerLeft || event.status.code() == StatusCode::kPeerClosed)
    return;
  if (indexes_.contains(event.message.peer)) lost_.insert(event.message.peer);
  // MPI libraries, which bind selectively, do not all heed error entries, and could wait for ever.
  if (event.abandoned > 0 || (sends_.selective && event.status.code() == StatusCode::kPeerLost)) {
    sends_.Report({.error = ErrorOf(event.status), .fails_read = true}, /*flags=*/0);
  }
}

}  // namespace holdfast::provider
