// The two sides of the handshake: hello, challenge, confirm, welcome.
//
// The listener remembers nothing until its cookie comes back, so strangers cost it no memory. The
// dialer sends no data until it is welcomed, so nothing can be delivered by one attempt and again
// by the next.

#ifndef HOLDFAST_RELIABILITY_HANDSHAKE_H_
#define HOLDFAST_RELIABILITY_HANDSHAKE_H_

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/time.h"
#include "holdfast/transport.h"
#include "reliability/round_trip.h"
#include "reliability/route.h"
#include "wire/packet.h"
#include "wire/signal.h"

namespace holdfast {

// What an endpoint says of itself in every signal.
struct Identity {
  wire::Signal Signal(wire::Signal::Type type) const;
  // An answer that quotes the nonces of `request`.
  wire::Signal Reply(const wire::Signal& request, wire::Signal::Type type,
                     wire::Signal::Reason reason = wire::Signal::Reason::kNone) const;
  wire::Signal Reset(wire::SessionId incoming, wire::Signal::Reason reason) const;

  // Why a hello or a confirm is not for this endpoint; kNone if it is.
  wire::Signal::Reason Objection(const wire::Signal& request) const;
  Address address() const;

  uint64_t incarnation = 0;
  uint64_t job = 0;
  std::vector<Transport::Properties> ports;
  std::string host;
  std::optional<uint32_t> rank;
};

// Both sides' nonces name a session. The two directions differ in the lowest bit, so that a packet
// reflected back is not taken for the peer's.
struct SessionIds {
  enum class Side { kDialer, kListener };
  static SessionIds From(uint64_t nonce, uint64_t cookie, Side side);
  static wire::SessionId Reverse(wire::SessionId id);

  wire::SessionId incoming{};
  wire::SessionId outgoing{};
};

// One attempt to begin a session. It takes one cookie and never another, so its session has one
// name; if that cookie has gone stale, a new Dialer starts again with a new nonce.
class Dialer {
 public:
  explicit Dialer(uint64_t nonce) : nonce_(nonce) {}

  uint64_t nonce() const { return nonce_; }
  const std::optional<wire::Signal>& challenge() const { return challenge_; }
  Time deadline() const { return next_try_; }

  int tries() const { return tries_; }
  // The rail that the challenge came by.
  wire::RailId rail() const { return rail_; }

  void OnChallenge(const wire::Signal& challenge, uint8_t port);
  // Someone else, or no one, is at this one of the peer's locators.
  void OnRefused(size_t remote) { refused_.set(remote); }
  bool refused(size_t remote) const { return refused_.test(remote); }

  // The hello or confirm to send now, which is at or after deadline().
  wire::Signal Try(const Identity& self, uint64_t peer_incarnation, Time now);

 private:
  uint64_t nonce_;
  std::optional<wire::Signal> challenge_;
  Time next_try_;
  int tries_ = 0;
  wire::RailId rail_;
  std::bitset<Address::kMaxLocators> refused_;
};

// Issues cookies that need no record, and can yet be voided: a cookie depends on a generation that
// its peer shares with few others. Voiding when a session begins or ends means that a valid cookie
// was issued since, so a delayed or replayed confirm can neither revive nor replace a session.
class Cookies {
 public:
  explicit Cookies(uint64_t secret) : secret_(secret) {}

  uint64_t For(uint64_t peer_incarnation, uint64_t nonce) const;
  void Void(uint64_t peer_incarnation) { ++generations_[peer_incarnation % kGenerations]; }

 private:
  static constexpr size_t kGenerations = 1024;

  uint64_t secret_;
  std::array<uint32_t, kGenerations> generations_{};
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_HANDSHAKE_H_
