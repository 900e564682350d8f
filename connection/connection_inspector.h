#ifndef HOLDFAST_CONNECTION_CONNECTION_INSPECTOR_H_
#define HOLDFAST_CONNECTION_CONNECTION_INSPECTOR_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "connection/connection_table.h"
#include "wire/inspector.h"
#include "wire/packet.h"

namespace holdfast {

// Says what a datagram is, decrypting it with its connection's keys if need be.
class ConnectionInspector final : public DatagramInspector {
 public:
  // The table outlives this.
  explicit ConnectionInspector(const ConnectionTable& table) : table_(table) {}

  uint32_t Kinds(const Burst& burst, size_t index, bool outgoing) const override;
  Address Peer(const Burst& burst, size_t index, bool outgoing) const override;
  std::string Text(const Burst& burst, size_t index, bool outgoing) const override;

 private:
  // For a packet or a reset. Null if there is none.
  const Connection* ConnectionOf(wire::Bytes datagram, bool outgoing) const;
  // Nothing unless it is encrypted, genuine, and of a connection that is established.
  std::optional<wire::Packet> Decrypt(wire::Bytes datagram, bool outgoing) const;

  const ConnectionTable& table_;
  mutable std::vector<std::byte> decrypted_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_CONNECTION_INSPECTOR_H_
