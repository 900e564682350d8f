#ifndef HOLDFAST_CONNECTION_DIALER_H_
#define HOLDFAST_CONNECTION_DIALER_H_

#include <bitset>
#include <cstdint>
#include <memory>
#include <optional>

#include "connection/handshake.h"
#include "holdfast/address.h"
#include "holdfast/time.h"
#include "reliability/pairing.h"

namespace holdfast {

// One attempt to open a connection: it repeats a hello until it is challenged, and then a confirm
// until it is welcomed.
//
// It takes one stamp and never another, so the listener accepts it at most once. If that stamp goes
// stale, a new Dialer starts again with a new nonce.
class Dialer {
 public:
  using Packet = wire::HandshakePacket;

  Dialer(Handshaker& self, const Address& peer)
      : self_(self), credential_(self.CredentialFor(peer)), nonce_(self.NewNonce()) {}

  uint64_t nonce() const { return nonce_; }
  // Whether a challenge or a welcome is from one who has the listener's credential.
  bool IsGenuine(const wire::Verified& answer) const {
    return wire::IsProved(answer, credential_.prover());
  }

  bool challenged() const { return confirming_ != nullptr; }
  // These two need challenged(). The rail is the one that the challenge came by.
  wire::ConnectionId incoming_id() const { return confirming_->incoming_id; }
  wire::RailId rail() const { return confirming_->confirm.rail; }

  Time deadline() const { return next_try_; }
  // Sends the next try on every rail that is likely to work, since any one may be dead. Later tries
  // add the unlikely rails, and then go through the alternate source ports.
  void Try(const Address& peer, Time now);

  // An answer has come to this source port, so the next tries begin with it.
  void OnAnswerAt(uint8_t source_port) { answered_at_ = source_port; }
  void OnFirstChallenge(const Packet& challenge, const wire::Allowances& allowances);
  // A cookie holds for one of our addresses. A confirm that arrives from another is challenged
  // again, as is one that has become too small.
  void OnLaterChallenge(const Packet& challenge);
  // Nothing if it does not answer our confirm, or is malformed.
  std::optional<Agreement> OnWelcome(const Packet& welcome);

  // The peer is not at `remote`. Says of which of its addresses that is now known.
  enum class RuledOut { kNotYet, kWhereLikely, kEverywhere };
  [[nodiscard]] RuledOut RuleOut(const Address& peer, const Locator& remote);

 private:
  struct Confirming {
    Packet confirm;
    size_t size;
    crypto::KeyPair ephemeral;
    crypto::Noise noise;
    wire::ConnectionId incoming_id;
    uint32_t told;
  };

  void Send(const Address& peer, const Pairing& pairing);
  void StartTriesAfresh();

  Handshaker& self_;
  Credential credential_;
  uint64_t nonce_;
  std::unique_ptr<LocalLink> local_link_;
  std::unique_ptr<Confirming> confirming_;
  Time next_try_;
  int tries_ = 0;
  uint8_t answered_at_ = 0;
  std::bitset<Address::kMaxLocators> ruled_out_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_DIALER_H_
