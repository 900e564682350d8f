#include "connection/demultiplexer.h"

#include <cerrno>
#include <optional>

#include "base/subnet.h"
#include "wire/reset.h"
#include "wire/route_probe.h"

namespace holdfast {

void Demultiplexer::OnTransportEvent(uint8_t interface, const TransportEvent& event, Time now) {
  const Burst& burst = event.burst;
  const Route route{burst.peer, interface, burst.outlet, burst.ecn};
  if (event.error != 0) return OnSendError(event, route, now);
  const Time arrived = now - event.waited;
  for (size_t i = 0, count = burst.count(); i < count; ++i) {
    ++counters_.received;
    const wire::Bytes datagram = burst[i];
    if (const auto encrypted = wire::EncryptedPacket::From(datagram)) {
      OnEncrypted(*encrypted, route, arrived, now);
      continue;
    }
    const std::optional<wire::Verified> verified = wire::Verified::From(datagram, burst.unsealed);
    if (!verified) {
      if (!wire::IsRouteProbe(datagram)) OnCorrupt(datagram, route, now);
    } else if (const std::optional<wire::Packet> packet = wire::ParsePacket(*verified); !packet) {
      OnOther(*verified, route, now);
    } else if (const auto run =
                   i + 1 < count ? wire::FragmentRun::From(*packet, burst, i) : std::nullopt) {
      counters_.received += run->count() - 1;
      i += run->count() - 1;
      OnRun(*run, route, arrived, now);
    } else {
      OnPlain(*packet, route, arrived, now);
    }
  }
}

// An ICMP error quotes the datagram that caused it. One who cannot see the traffic cannot quote a
// connection's id or an attempt's nonce.
void Demultiplexer::OnSendError(const TransportEvent& event, const Route& to, Time now) {
  const wire::Bytes quote = event.burst.bytes;
  if (event.error == ETIME) {
    for (Connection* connection : table_.AllAt(to.remote)) connection->OnHop(to, quote);
    return;
  }
  ++counters_.refused;
  // Nothing waits for the one, and a firewall may well reject only the other.
  if (wire::LooksRedundant(quote) || wire::LooksSprayed(quote) || wire::IsRouteProbe(quote)) return;
  const std::optional<uint64_t> nonce = wire::ApparentNonce(quote);
  const wire::ConnectionId id = wire::Reverse(wire::ApparentConnection(quote));
  for (Connection* connection : table_.AllAt(to.remote)) {
    if (quote.empty() ||
        (nonce ? connection->dial_nonce() == nonce : connection->incoming_id() == id))
      connection->OnSendError(to, event.error, now);
  }
}

bool Demultiplexer::TakesPlain(const Connection& connection, const Route& from) const {
  return connection.ciphers() == nullptr || IsLocal(self_.interfaces()[from.interface].locator);
}

void Demultiplexer::OnPlain(const wire::Packet& packet, const Route& from, Time arrived, Time now) {
  Connection* connection = ConnectionFor(packet, from, now);
  if (connection == nullptr) return;
  if (!TakesPlain(*connection, from)) {
    ++counters_.denied;
  } else if (!connection->OnPacket(packet, from, arrived, now)) {
    ++counters_.malformed;
  }
}

// Packets go one by one for as long as there is anything out of the ordinary about them.
void Demultiplexer::OnRun(wire::FragmentRun run, const Route& from, Time arrived, Time now) {
  for (; run.count() > 0; run.DropFront()) {
    Connection* connection = table_.FindByIncomingId(run.front().header.connection);
    if (connection != nullptr && connection->is_established() && TakesPlain(*connection, from) &&
        connection->OnRun(run, from, arrived, now))
      return;
    OnPlain(run.front(), from, arrived, now);
  }
}

void Demultiplexer::OnOther(const wire::Verified& datagram, const Route& from, Time now) {
  if (const std::optional<wire::Reset> reset = wire::Reset::From(datagram)) {
    Connection* connection = table_.FindByIncomingId(wire::Reverse(reset->connection));
    if (connection == nullptr) {
      ++counters_.stray;
    } else if (!connection->OnReset(*reset, from, now)) {
      ++counters_.denied;
    }
  } else if (const std::optional<wire::HandshakePacket> handshake =
                 wire::ParseHandshake(datagram)) {
    OnHandshake(*handshake, datagram, from, now);
  } else {
    ++counters_.malformed;
  }
}

void Demultiplexer::OnEncrypted(const wire::EncryptedPacket& packet, const Route& from,
                                Time arrived, Time now) {
  Connection* connection = ConnectionFor({.header = packet.header, .encrypted = true}, from, now);
  if (connection == nullptr) return;
  wire::PacketCiphers* ciphers = connection->ciphers();
  const std::optional<wire::Packet> genuine =
      ciphers != nullptr ? packet.Decrypt(ciphers->incoming, decrypted_) : std::nullopt;
  if (!genuine) return OnCorrupt(packet.datagram, from, now);
  if (!connection->OnPacket(*genuine, from, arrived, now)) ++counters_.malformed;
}

Connection* Demultiplexer::ConnectionFor(const wire::Packet& packet, const Route& from, Time now) {
  Connection* connection = table_.FindByIncomingId(packet.header.connection);
  if (connection == nullptr) acceptor_.OnStrayPacket(packet, from, now);
  // A packet that has overtaken the welcome is dropped, and will be sent again.
  return connection != nullptr && connection->is_established() ? connection : nullptr;
}

void Demultiplexer::OnHandshake(const wire::HandshakePacket& packet, const wire::Verified& datagram,
                                const Route& route, Time now) {
  using Type = wire::HandshakePacket::Type;
  const bool is_request = packet.type == Type::kHello || packet.type == Type::kConfirm;
  // Some transports cannot tell where a datagram came from.
  const Route from{route.remote == Locator() ? packet.locator : route.remote, route.interface,
                   is_request ? uint8_t{0} : route.source_port};
  if (from.remote.kind() != self_.interfaces()[from.interface].locator.kind()) {
    ++counters_.malformed;
  } else if (is_request) {
    acceptor_.OnRequest(packet, datagram, from, now);
  } else if (Connection* connection = table_.FindByDialNonce(packet.nonce)) {
    // Otherwise it is a repeat of an answer to an attempt that has finished, and is not counted.
    if (!connection->OnDialReply(packet, datagram, from, now)) ++counters_.denied;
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

}  // namespace holdfast
