#ifndef HOLDFAST_CONNECTION_CREDENTIAL_H_
#define HOLDFAST_CONNECTION_CREDENTIAL_H_

#include <string_view>

#include "crypto/primitives.h"
#include "holdfast/address.h"
#include "wire/packet.h"

namespace holdfast {

// What a dialer must know in order to be admitted by one listener: the listener's token, if it has
// one, and the secret, if there is one. Neither travels in the handshake; keys made of them do the
// proving. With neither, anyone can make those keys.
class Credential {
 public:
  // `secret` is what DigestOf() gave.
  Credential(const Address::Token& token, const crypto::Key& secret);

  // Zeros for an empty secret, which is none.
  static crypto::Key DigestOf(std::string_view secret);

  bool has_token() const { return has_token_; }
  bool has_secret() const { return has_secret_; }
  // For the proofs in handshake packets.
  const crypto::Hmac& prover() const { return prover_; }
  // For Noise.
  const crypto::Key& pre_shared_key() const { return pre_shared_key_; }
  // The id towards the listener, of the connection that a dialer's ephemeral public key asks for.
  wire::ConnectionId IdFor(crypto::Bytes ephemeral) const;

 private:
  Credential(const Address::Token& token, const crypto::Key& secret, const crypto::Hmac& derive);

  bool has_token_;
  bool has_secret_;
  crypto::Key pre_shared_key_;
  crypto::Hmac prover_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_CREDENTIAL_H_
