#ifndef HOLDFAST_ENGINE_PEER_TABLE_H_
#define HOLDFAST_ENGINE_PEER_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/pool.h"
#include "engine/peer.h"
#include "holdfast/address.h"
#include "wire/packet.h"

namespace holdfast {

// Owns the peers and finds them. Where two have had one incarnation or locator, the newer is found.
// Every Find returns null for what is not known.
class PeerTable {
 public:
  explicit PeerTable(uint32_t salt) : pool_(salt) {}

  size_t size() const { return pool_.size(); }
  // The counters of the peers that have been destroyed, by interface.
  const std::vector<LinkCounters>& forgotten() const { return forgotten_; }

  Peer& Create(const Address& address);
  // The peer must have no link.
  void Destroy(Peer& peer);
  // An alias has been answered.
  void SetIncarnation(Peer& peer, uint64_t incarnation);
  // If an unanswered alias has a locator of `address`, makes it that peer and returns it.
  Peer* AdoptAlias(const Address& address);
  // The peer must have no session, which refers to its locators.
  void SetLocators(Peer& peer, std::vector<Locator> locators);

  // Follows a merged alias to the peer that it stands for; FindRecord() does not.
  Peer* Find(PeerId id) const {
    Peer* peer = FindRecord(id);
    return peer != nullptr && peer->merged_into != PeerId{} ? FindRecord(peer->merged_into) : peer;
  }
  Peer* FindRecord(PeerId id) const { return pool_.Find(static_cast<uint64_t>(id)); }
  Peer* FindByIncarnation(uint64_t incarnation) const { return Get(by_incarnation_, incarnation); }
  Peer* FindByLocator(const Locator& locator) const;
  // Those that have not ended, oldest first.
  std::vector<Peer*> AllAt(const Locator& locator);
  Peer* FindBySession(wire::SessionId incoming) const {
    if (last_found_.second == nullptr || last_found_.first != incoming)
      last_found_ = {incoming, Get(by_session_, incoming)};
    return last_found_.second;
  }
  Peer* FindByDialNonce(uint64_t nonce) const { return Get(by_dial_nonce_, nonce); }

  // These set the link's fields and keep the indexes in step. Null or nothing clears one.
  void SetDialer(Peer& peer, std::unique_ptr<Dialer> dialer);
  void SetSessionIds(Peer& peer, std::optional<SessionIds> ids);

  template <typename Visit>
  void ForEach(Visit visit) const {
    pool_.ForEach(visit);
  }

 private:
  template <typename Map>
  static Peer* Get(const Map& map, const typename Map::key_type& key) {
    const auto found = map.find(key);
    return found == map.end() ? nullptr : found->second;
  }

  Pool<Peer> pool_;
  HashMap<uint64_t, Peer*> by_incarnation_;
  std::map<std::pair<uint64_t, uint64_t>, Peer*> by_locator_;  // By its hash, and the serial.
  uint64_t created_ = 0;
  std::vector<LinkCounters> forgotten_;
  HashMap<wire::SessionId, Peer*> by_session_;
  mutable std::pair<wire::SessionId, Peer*> last_found_;  // Packets come in runs.
  HashMap<uint64_t, Peer*> by_dial_nonce_;
};

// The refusal of an id that Find() does not know.
Status UnknownPeer();

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_PEER_TABLE_H_
