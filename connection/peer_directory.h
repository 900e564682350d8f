#ifndef HOLDFAST_CONNECTION_PEER_DIRECTORY_H_
#define HOLDFAST_CONNECTION_PEER_DIRECTORY_H_

#include <cstddef>
#include <functional>

#include "base/rate_limit.h"
#include "connection/connection_table.h"
#include "holdfast/status.h"

namespace holdfast {

// Decides which peers an endpoint knows: those that its program adds, and the strangers that dial
// it, up to a limit. It forgets strangers that have left.
class PeerDirectory {
 public:
  // Makes a connection in the table.
  using Make = std::function<Connection&(const Address&)>;
  // How far the program is behind with its completion queue.
  enum class QueueFill { kNone, kSome, kFull };

  // The table, the handshaker and the handler outlive this.
  PeerDirectory(ConnectionTable& table, const Handshaker& self, ConnectionHandler& handler,
                size_t max_peers, Make make, std::function<QueueFill()> queue_fill);

  // As in Endpoint.
  Result<PeerId> Add(const Address& published);
  Status Remove(PeerId id);

  // The connection for a peer that has dialed: its own, an alias of it, or a new one. It is idle or
  // dialing. Null if there is no room.
  Connection* ForDialer(const Address& address, Time now);

 private:
  Address Complete(Address published) const;
  bool MayEverReach(const Address& address) const;
  // Null at the limit, if no stranger that has left can be forgotten to make room.
  Connection* Create(const Address& address);
  // If an alias that nobody has answered has a locator of `address`, makes it that peer.
  Connection* IdentifyAlias(const Address& address);
  void ForgetLongestDeparted();
  void Destroy(Connection& connection);

  ConnectionTable& table_;
  const Handshaker& self_;
  ConnectionHandler& handler_;
  size_t max_peers_;
  Make make_;
  std::function<QueueFill()> queue_fill_;
  // While newcomers are refused for want of room, strangers are checked on this often.
  RateLimit liveness_checks_{1, std::chrono::seconds(1)};
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_PEER_DIRECTORY_H_
