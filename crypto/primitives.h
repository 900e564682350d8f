// The only code that calls OpenSSL. It draws no random numbers: keys are handed in. An object
// serves one thread at a time, and any call may throw std::bad_alloc.

#ifndef HOLDFAST_CRYPTO_PRIMITIVES_H_
#define HOLDFAST_CRYPTO_PRIMITIVES_H_

#include <openssl/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace holdfast::crypto {

using Bytes = std::span<const std::byte>;

inline Bytes BytesOf(std::string_view text) { return std::as_bytes(std::span(text)); }
inline Bytes BytesOf(const uint64_t& number) { return std::as_bytes(std::span(&number, 1)); }

// The time that it takes does not depend on where they differ.
[[nodiscard]] bool SameBytes(Bytes one, Bytes other);

// A key or a digest. Its memory is wiped when it is destroyed.
class Key : public std::array<std::byte, 32> {
 public:
  Key() : array{} {}
  Key(const Key&) = default;
  Key& operator=(const Key&) = default;
  ~Key();

  // Its first 8 bytes.
  uint64_t ToNumber() const;
};

// Of the parts, laid end to end.
Key Sha256(std::initializer_list<Bytes> parts);

struct Free {
  void operator()(EVP_MAC_CTX* context) const;
  void operator()(EVP_PKEY* key) const;
};

// HMAC-SHA-256 under one key.
class Hmac {
 public:
  explicit Hmac(Bytes key);

  // Of the parts, laid end to end.
  Key Of(std::initializer_list<Bytes> parts) const;

 private:
  std::unique_ptr<EVP_MAC_CTX, Free> context_;
};

// AES-256-GCM under one key. No nonce may be sealed with twice.
class Aead {
 public:
  static constexpr size_t kTagSize = 16;

  explicit Aead(const Key& key);

  // Encrypts all but the last kTagSize bytes of `text` in place, and puts the tag in those.
  void Seal(uint64_t nonce, Bytes associated, std::span<std::byte> text);
  // Decrypts all but the tag into `plain`. After false, what is there must not be used.
  [[nodiscard]] bool Open(uint64_t nonce, Bytes associated, Bytes sealed, std::byte* plain);

 private:
  struct FreeContext {
    void operator()(void* context) const;
  };

  bool Run(bool sealing, uint64_t nonce, Bytes associated, Bytes text, std::byte* out,
           const OSSL_PARAM* parameters);

  std::unique_ptr<void, FreeContext> context_;
};

// An X25519 key pair.
class KeyPair {
 public:
  explicit KeyPair(const Key& private_key);

  const Key& public_key() const { return public_key_; }
  // The shared secret. Nothing if the other's key is one of the few that would make it zero.
  std::optional<Key> Agree(const Key& others_public_key) const;

 private:
  std::unique_ptr<EVP_PKEY, Free> key_;
  Key public_key_;
};

}  // namespace holdfast::crypto

#endif  // HOLDFAST_CRYPTO_PRIMITIVES_H_
