#ifndef HOLDFAST_CONNECTION_DIALER_H_
#define HOLDFAST_CONNECTION_DIALER_H_

#include <bitset>
#include <cstdint>
#include <optional>

#include "connection/handshake.h"
#include "holdfast/address.h"
#include "holdfast/time.h"

namespace holdfast {

// One attempt to open a connection: it repeats a hello until it is challenged, and then a confirm.
//
// It takes one cookie and never another, so the connection's ids are certain. If that cookie goes
// stale, a new Dialer starts again with a new nonce.
class Dialer {
 public:
  explicit Dialer(Handshaker& self) : self_(self), nonce_(self.NewNonce()) {}

  uint64_t nonce() const { return nonce_; }
  const std::optional<wire::HandshakePacket>& challenge() const { return challenge_; }
  // The rail that the challenge came by.
  wire::RailId rail() const { return rail_; }

  Time deadline() const { return next_try_; }
  // Sends the next try on every rail that is likely to work, since any one may be dead. Later tries
  // add the unlikely rails, and then go through the alternate source ports.
  void Try(const Address& peer, Time now);

  void OnChallenge(const wire::HandshakePacket& challenge, uint8_t interface);
  // The peer is not at `remote`. True if that is now known of every place where it is likely to be.
  [[nodiscard]] bool RuleOut(const Address& peer, const Locator& remote);

 private:
  wire::HandshakePacket NextPacket(const Address& peer) const;

  Handshaker& self_;
  uint64_t nonce_;
  std::optional<wire::HandshakePacket> challenge_;
  Time next_try_;
  int tries_ = 0;
  wire::RailId rail_;
  std::bitset<Address::kMaxLocators> ruled_out_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_DIALER_H_
