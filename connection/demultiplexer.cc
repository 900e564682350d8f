#include "connection/demultiplexer.h"

#include <optional>

#include "wire/datagram_kinds.h"
#include "wire/datagram_text.h"

namespace holdfast {
namespace {

std::optional<wire::Verified> Verify(const Burst& burst, size_t index) {
  return burst.unsealed ? wire::Verified::Trust(burst[index]) : wire::Verified::From(burst[index]);
}

}  // namespace

void Demultiplexer::OnTransportEvent(uint8_t interface, const TransportEvent& event, Time now) {
  const Route route{event.burst.peer, interface, event.burst.outlet};
  if (event.error != 0) {
    ++counters_.refused;
    for (Connection* connection : table_.AllAt(route.remote))
      connection->OnSendError(route, event.error, now);
    return;
  }
  for (size_t i = 0, count = event.burst.count(); i < count; ++i) {
    ++counters_.received;
    const std::optional<wire::Verified> verified = Verify(event.burst, i);
    verified ? OnDatagram(*verified, route, now - event.waited, now)
             : OnCorrupt(event.burst[i], route, now);
  }
}

void Demultiplexer::OnDatagram(const wire::Verified& datagram, const Route& from, Time arrived,
                               Time now) {
  if (const std::optional<wire::Packet> packet = wire::ParsePacket(datagram)) {
    Connection* connection = table_.FindByIncomingId(packet->header.connection);
    if (connection == nullptr) return acceptor_.OnStrayPacket(*packet, from, now);
    if (!connection->OnPacket(*packet, from, arrived, now)) ++counters_.malformed;
  } else if (const std::optional<wire::HandshakePacket> handshake =
                 wire::ParseHandshake(datagram)) {
    OnHandshake(*handshake, from, now);
  } else {
    ++counters_.malformed;
  }
}

void Demultiplexer::OnHandshake(const wire::HandshakePacket& packet, const Route& route, Time now) {
  using Type = wire::HandshakePacket::Type;
  // Some transports cannot tell where a datagram came from.
  const Route from{route.remote == Locator() ? packet.locators[packet.interface] : route.remote,
                   route.interface};
  if (from.remote.kind() != self_.interfaces()[from.interface].locator.kind()) {
    ++counters_.malformed;
  } else if (packet.type == Type::kHello || packet.type == Type::kConfirm) {
    acceptor_.OnRequest(packet, from, now);
  } else if (packet.type == Type::kReset) {
    if (Connection* connection =
            table_.FindByIncomingId(ConnectionIds::Reverse(wire::ConnectionId{packet.nonce})))
      connection->OnReset(packet);
  } else if (Connection* connection = table_.FindByDialNonce(packet.nonce)) {
    // Otherwise it is a repeat of an answer to an attempt that has finished, and is not counted.
    connection->OnDialReply(packet, from, now);
  }
}

void Demultiplexer::OnCorrupt(wire::Bytes datagram, const Route& from, Time now) {
  ++counters_.rejected;
  // The unverified id serves only to lay the blame. 64 bits do not name a connection by chance.
  Connection* sender = table_.FindByIncomingId(wire::ApparentConnection(datagram));
  if (sender == nullptr) sender = table_.FindByLocator(from.remote);
  // What comes from an unknown address need not be holdfast's at all, and is not logged.
  if (sender != nullptr || from.remote == Locator())
    log_.OnCorrupt(sender != nullptr ? &sender->address() : nullptr, from, now);
  if (sender != nullptr) sender->OnCorruptDatagram(from, now);
}

uint32_t Demultiplexer::Kinds(const Burst& burst, size_t index) const {
  return KindsOf(burst[index], burst.unsealed);
}

std::string Demultiplexer::Text(const Burst& burst, size_t index) const {
  return DescribeDatagram(burst[index], burst.unsealed);
}

Address Demultiplexer::Peer(const Burst& burst, size_t index, bool outgoing) const {
  const Connection* connection = nullptr;
  if (const std::optional<wire::Verified> verified = Verify(burst, index)) {
    if (const std::optional<wire::Packet> packet = wire::ParsePacket(*verified)) {
      const wire::ConnectionId id = packet->header.connection;
      connection = table_.FindByIncomingId(outgoing ? ConnectionIds::Reverse(id) : id);
    } else if (const std::optional<wire::HandshakePacket> handshake =
                   wire::ParseHandshake(*verified)) {
      if (!outgoing)
        return {handshake->from, handshake->locators, handshake->host, handshake->rank};
      connection = table_.FindByIncarnation(handshake->to);
    }
  }
  if (connection == nullptr) connection = table_.FindByLocator(burst.peer);
  return connection != nullptr ? connection->address() : Address{.locators = {burst.peer}};
}

}  // namespace holdfast
