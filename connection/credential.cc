#include "connection/credential.h"

namespace holdfast {

Credential::Credential(const Address::Token& token, const crypto::Key& secret)
    : Credential(token, secret, crypto::Hmac(secret)) {}

Credential::Credential(const Address::Token& token, const crypto::Key& secret,
                       const crypto::Hmac& derive)
    : has_token_(!crypto::SameBytes(token, Address::Token())),
      has_secret_(!crypto::SameBytes(secret, crypto::Key())),
      pre_shared_key_(derive.Of({crypto::BytesOf("holdfast 2 psk"), token})),
      prover_(derive.Of({crypto::BytesOf("holdfast 2 proof"), token})) {}

crypto::Key Credential::DigestOf(std::string_view secret) {
  return secret.empty() ? crypto::Key() : crypto::Sha256({crypto::BytesOf(secret)});
}

// No handshake packet begins with this label, so no proof gives an id away.
wire::ConnectionId Credential::IdFor(crypto::Bytes ephemeral) const {
  return wire::ConnectionId{prover_.Of({crypto::BytesOf("id"), ephemeral}).ToNumber() &
                            ~uint64_t{1}};
}

}  // namespace holdfast
