#ifndef HOLDFAST_CRYPTO_NOISE_H_
#define HOLDFAST_CRYPTO_NOISE_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "crypto/primitives.h"

namespace holdfast::crypto {

// One side of Noise_NNpsk0_25519_AESGCM_SHA256, from revision 34 of the Noise Protocol Framework:
//
//   request   -> psk, e
//   response  <- e, ee
//
// Each message carries a payload. The request's is protected by the pre-shared key alone, and Noise
// leaves it to the caller to notice a request that is replayed. A read that fails changes nothing.
class Noise {
 public:
  using Buffer = std::vector<std::byte>;

  // What a message adds to its payload: an ephemeral public key, which comes first, and a tag.
  static constexpr size_t kOverhead = sizeof(Key) + Aead::kTagSize;

  struct SessionKeys {
    Key to_responder;
    Key to_initiator;
  };

  // The handshake succeeds only if both sides give the same.
  Noise(const Key& pre_shared_key, Bytes prologue);

  // The initiator's calls, with one key pair that is used for nothing else.
  Buffer WriteRequest(const KeyPair& ephemeral, Bytes payload);
  std::optional<Buffer> ReadResponse(const KeyPair& ephemeral, Bytes message);

  // The responder's, in this order.
  std::optional<Buffer> ReadRequest(Bytes message);
  // The response's tokens. False if the request's key is one that no honest initiator draws.
  [[nodiscard]] bool Agree(const KeyPair& ephemeral);
  Buffer WriteResponse(Bytes payload) { return Encrypt(payload); }

  // After the response.
  SessionKeys Split() const;

 private:
  // The specification's functions of these names.
  void MixHash(Bytes data) { hash_ = Sha256({hash_, data}); }
  void MixKey(Bytes material);

  void MixEphemeral(const Key& public_key);
  bool MixAgreement(const KeyPair& ephemeral);
  bool ReadEphemeral(Bytes message);
  Buffer Encrypt(Bytes payload);
  std::optional<Buffer> Decrypt(Bytes message);

  Key chaining_key_;
  Key hash_;
  Key key_;            // Each is used once, so its nonce is always 0.
  Key own_ephemeral_;  // These two are public keys.
  Key remote_ephemeral_;
};

}  // namespace holdfast::crypto

#endif  // HOLDFAST_CRYPTO_NOISE_H_
