#ifndef HOLDFAST_CONNECTION_CONNECTION_TABLE_H_
#define HOLDFAST_CONNECTION_CONNECTION_TABLE_H_

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/hash_map.h"
#include "base/list.h"
#include "base/pool.h"
#include "connection/connection.h"

namespace holdfast {

// Owns an endpoint's connections, and finds them. Where two have had one incarnation or locator,
// the newer is found. Every Find returns null for what is not known.
class ConnectionTable {
 public:
  // Tables with different salts are very unlikely to accept each other's ids.
  explicit ConnectionTable(uint32_t salt) : pool_(salt) {}

  size_t size() const { return pool_.size(); }
  size_t active() const { return active_; }

  // Takes the arguments of Connection's constructor, but for the table.
  template <typename... Arguments>
  Connection& Create(Arguments&&... arguments) {
    return Enrol(pool_.Create(*this, std::forward<Arguments>(arguments)...));
  }
  // It must not be active.
  void Destroy(Connection& connection);
  // Whatever the table indexes, and whether a connection is active, changes only within this.
  void Update(Connection& connection, absl::FunctionRef<void()> change);

  // Follows a merged alias to the connection that it stands for; FindEvenIfMerged() does not.
  Connection* Find(PeerId id) const {
    return id == last_named_.first ? last_named_.second : Search(id);
  }
  Connection* FindEvenIfMerged(PeerId id) const { return pool_.Find(static_cast<uint64_t>(id)); }
  Connection* FindByIncarnation(uint64_t incarnation) const {
    return Get(by_incarnation_, incarnation);
  }
  Connection* FindByDialNonce(uint64_t nonce) const { return Get(by_dial_nonce_, nonce); }
  Connection* FindByIncomingId(wire::ConnectionId id) const {
    if (last_found_.second == nullptr || last_found_.first != id)
      last_found_ = {id, Get(by_incoming_id_, id)};
    return last_found_.second;
  }
  Connection* FindByLocator(const Locator& locator) const;
  // Those that have not closed, oldest first.
  std::vector<Connection*> AllAt(const Locator& locator);

  // In an order that replays.
  template <typename Visit>
  void ForEach(Visit visit) const {
    pool_.ForEach(visit);
  }

  // The line of connections that closed while their peers were strangers, in order of closing.
  size_t departed() const { return departed_count_; }
  Connection& PopDeparted();
  void PushDeparted(Connection& connection);

  // The counters of the connections that have been destroyed, by interface.
  const std::vector<LinkCounters>& forgotten() const { return forgotten_; }

 private:
  template <typename Map>
  static Connection* Get(const Map& map, const typename Map::key_type& key) {
    const auto found = map.find(key);
    return found == map.end() ? nullptr : found->second;
  }

  Connection* Search(PeerId id) const;
  Connection& Enrol(Connection& connection);
  void Index(Connection& connection);
  void Unindex(Connection& connection);

  Pool<Connection> pool_;
  size_t active_ = 0;
  std::vector<uint64_t> serials_;  // By slot. They rise with each connection made.
  uint64_t created_ = 0;
  HashMap<uint64_t, Connection*> by_incarnation_;
  HashMap<uint64_t, Connection*> by_dial_nonce_;
  HashMap<wire::ConnectionId, Connection*> by_incoming_id_;
  mutable std::pair<PeerId, Connection*> last_named_;  // One call looks its peer up many times.
  mutable std::pair<wire::ConnectionId, Connection*> last_found_;    // Packets come in runs.
  std::map<std::pair<uint64_t, uint64_t>, Connection*> by_locator_;  // By its hash and the serial.
  List<Connection, Departed> departed_;
  size_t departed_count_ = 0;
  std::vector<LinkCounters> forgotten_;
};

// Connections that exist at one time have different slots, and the slots stay close to 0.
inline size_t SlotOf(const Connection& connection) {
  return static_cast<uint32_t>(connection.id());
}

// The refusal of an id that Find() does not know.
[[gnu::cold]] Status UnknownPeer();

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_CONNECTION_TABLE_H_
