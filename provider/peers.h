#ifndef HOLDFAST_PROVIDER_PEERS_H_
#define HOLDFAST_PROVIDER_PEERS_H_

#include <rdma/fabric.h>

#include <optional>
#include <set>
#include <vector>

#include "base/hash_map.h"
#include "holdfast/endpoint.h"
#include "provider/address_vector.h"
#include "provider/direction.h"
#include "provider/dispatcher.h"

namespace holdfast::provider {

// Translates between one endpoint's peers and its address vector, and hears when a peer ends.
//
// Removing an address leaves a live peer as it is, since messages to and from it may be under way.
// Inserting that of a lost peer again, after removing it, begins a new connection.
class Peers final : public AddressVector::Follower {
 public:
  // `sends` is told when injected sends are lost.
  explicit Peers(Direction& sends) : sends_(sends) {}

  // Before any other call.
  void Attach(holdfast::Endpoint& endpoint) { endpoint_ = &endpoint; }

  std::optional<PeerId> Find(fi_addr_t index) const {
    return index < peers_.size() ? peers_[index] : std::nullopt;
  }
  // FI_ADDR_NOTAVAIL for a peer that is not in the vector.
  fi_addr_t IndexOf(PeerId peer) const;

  void OnInserted(fi_addr_t index, const Address& address) override;
  void OnRemoved(fi_addr_t index) override;
  void OnEvent(const Completion& event);

 private:
  holdfast::Endpoint* endpoint_ = nullptr;
  Direction& sends_;
  std::vector<std::optional<PeerId>> peers_;
  HashMap<PeerId, fi_addr_t> indexes_;  // Of all that have ever been in the vector.
  std::set<PeerId> lost_;               // Of those.
  bool any_twice_ = false;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_PEERS_H_
