#include "connection/connection_inspector.h"

#include "wire/datagram_kinds.h"
#include "wire/datagram_text.h"
#include "wire/handshake_packet.h"

namespace holdfast {

uint32_t ConnectionInspector::Kinds(const Burst& burst, size_t index, bool outgoing) const {
  const std::optional<wire::Packet> packet = Decrypt(burst[index], outgoing);
  return packet ? KindsOf(*packet) : KindsOf(burst[index], burst.unsealed);
}

std::string ConnectionInspector::Text(const Burst& burst, size_t index, bool outgoing) const {
  if (const std::optional<wire::Packet> packet = Decrypt(burst[index], outgoing))
    return DescribePacket(*packet);
  const Connection* connection = ConnectionOf(burst[index], outgoing);
  if (connection != nullptr && connection->ciphers() != nullptr &&
      wire::EncryptedPacket::From(burst[index]))
    return "damaged (it fails its cipher's tag)";
  return DescribeDatagram(burst[index], burst.unsealed);
}

Address ConnectionInspector::Peer(const Burst& burst, size_t index, bool outgoing) const {
  const Connection* connection = ConnectionOf(burst[index], outgoing);
  const std::optional<wire::Verified> verified =
      connection == nullptr ? wire::Verified::From(burst[index], burst.unsealed) : std::nullopt;
  if (const auto handshake = verified ? wire::ParseHandshake(*verified) : std::nullopt) {
    if (!outgoing && handshake->has_proof())
      return {handshake->from, {handshake->locator}, handshake->host, handshake->rank};
    connection = outgoing ? table_.FindByIncarnation(handshake->to)
                          : table_.FindByDialNonce(handshake->nonce);
  }
  if (connection == nullptr) connection = table_.FindByLocator(burst.peer);
  return connection != nullptr ? connection->address() : Address{.locators = {burst.peer}};
}

const Connection* ConnectionInspector::ConnectionOf(wire::Bytes datagram, bool outgoing) const {
  // A reset bears the id that its receiver sends with, and a packet the one that its sender does.
  const wire::ConnectionId id = wire::ApparentConnection(datagram);
  return table_.FindByIncomingId(outgoing == wire::LooksLikePacket(datagram) ? wire::Reverse(id)
                                                                             : id);
}

std::optional<wire::Packet> ConnectionInspector::Decrypt(wire::Bytes datagram,
                                                         bool outgoing) const {
  const std::optional<wire::EncryptedPacket> packet = wire::EncryptedPacket::From(datagram);
  const Connection* connection = packet ? ConnectionOf(datagram, outgoing) : nullptr;
  wire::PacketCiphers* ciphers = connection != nullptr ? connection->ciphers() : nullptr;
  if (ciphers == nullptr) return std::nullopt;
  return packet->Decrypt(outgoing ? ciphers->outgoing : ciphers->incoming, decrypted_);
}

}  // namespace holdfast
