// The handshake is four packets: hello, challenge, confirm, welcome.
//
// The listener remembers nothing until its cookie comes back, so strangers cost it no memory. The
// dialer sends no data until it is welcomed, so nothing can be delivered by one attempt and again
// by the next.

#ifndef HOLDFAST_CONNECTION_HANDSHAKE_H_
#define HOLDFAST_CONNECTION_HANDSHAKE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/random.h"
#include "holdfast/address.h"
#include "holdfast/transport.h"
#include "reliability/outbox.h"
#include "reliability/route.h"
#include "wire/handshake_packet.h"
#include "wire/packet.h"

namespace holdfast {

// The two ids of a connection, which both sides derive from their nonces. The two directions differ
// in the lowest bit, so that a packet reflected back is not taken for the peer's.
struct ConnectionIds {
  enum class Side { kDialer, kListener };

  static ConnectionIds From(uint64_t nonce, uint64_t cookie, Side side);
  static wire::ConnectionId Reverse(wire::ConnectionId id);

  wire::ConnectionId incoming{};
  wire::ConnectionId outgoing{};
};

// This endpoint's part in every handshake: who it is, its nonces and cookies, and the packets in
// which it says so.
class Handshaker {
 public:
  using Packet = wire::HandshakePacket;

  struct Identity {
    uint64_t seed = 0;  // For its incarnation, its nonces and its cookies.
    std::string job_key;
    std::vector<Transport::Properties> interfaces;
    std::string host;
    std::optional<uint32_t> rank;
  };

  // The outboxes are those of the identity's interfaces, and outlive this.
  Handshaker(Identity identity, Outboxes& outboxes);

  uint64_t incarnation() const { return incarnation_; }
  std::span<const Transport::Properties> interfaces() const { return identity_.interfaces; }
  Address address() const;

  uint64_t NewNonce() { return random_.Next(); }
  // A cookie needs no record, and can yet be voided: it depends on a generation that its peer
  // shares with few others. Void a peer's whenever a connection to it opens or closes. A valid
  // cookie was then issued since, so a delayed or replayed confirm can neither revive nor replace a
  // connection.
  uint64_t CookieFor(const Packet& request) const;
  void VoidCookies(uint64_t peer_incarnation) { ++generations_[peer_incarnation % kGenerations]; }

  // Why a hello or a confirm is not for this endpoint; kNone if it is.
  Packet::Reason Objection(const Packet& request) const;

  Packet Make(Packet::Type type) const;
  // An answer that quotes the nonces of `request`.
  Packet Reply(const Packet& request, Packet::Type type,
               Packet::Reason reason = Packet::Reason::kNone) const;
  Packet Reset(wire::ConnectionId incoming, Packet::Reason reason) const;
  void Send(const Route& to, const Packet& packet) { outboxes_.Add(to, packet); }

 private:
  static constexpr size_t kGenerations = 1024;

  Identity identity_;
  Outboxes& outboxes_;
  Random random_;
  uint64_t incarnation_;
  uint64_t job_;
  uint64_t cookie_secret_;
  std::array<uint32_t, kGenerations> generations_{};
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_HANDSHAKE_H_
