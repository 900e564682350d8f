#include "crypto/noise.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace holdfast::crypto {
namespace {

constexpr std::string_view kProtocol = "Noise_NNpsk0_25519_AESGCM_SHA256";
static_assert(kProtocol.size() <= sizeof(Key), "a longer name would have to be hashed");

template <size_t kOutputs>
std::array<Key, kOutputs> Hkdf(const Key& chaining_key, Bytes material) {
  const Hmac expand(Hmac(chaining_key).Of({material}));
  std::array<Key, kOutputs> outputs;
  for (size_t i = 0; i < kOutputs; ++i) {
    const std::array count{static_cast<std::byte>(i + 1)};
    outputs[i] = expand.Of({i == 0 ? Bytes() : Bytes(outputs[i - 1]), count});
  }
  return outputs;
}

}  // namespace

Noise::Noise(const Key& pre_shared_key, Bytes prologue) {
  std::ranges::copy(BytesOf(kProtocol), hash_.begin());
  chaining_key_ = hash_;
  MixHash(prologue);
  // MixKeyAndHash(), without its third output: the token "e" replaces that key before it is used.
  const auto [chaining_key, to_hash] = Hkdf<2>(chaining_key_, pre_shared_key);
  chaining_key_ = chaining_key;
  MixHash(to_hash);
}

Noise::Buffer Noise::WriteRequest(const KeyPair& ephemeral, Bytes payload) {
  own_ephemeral_ = ephemeral.public_key();
  MixEphemeral(own_ephemeral_);
  return Encrypt(payload);
}

std::optional<Noise::Buffer> Noise::ReadRequest(Bytes message) {
  Noise next = *this;
  std::optional<Buffer> payload =
      next.ReadEphemeral(message) ? next.Decrypt(message) : std::nullopt;
  if (payload) *this = next;
  return payload;
}

bool Noise::Agree(const KeyPair& ephemeral) {
  own_ephemeral_ = ephemeral.public_key();
  MixEphemeral(own_ephemeral_);
  return MixAgreement(ephemeral);
}

std::optional<Noise::Buffer> Noise::ReadResponse(const KeyPair& ephemeral, Bytes message) {
  Noise next = *this;
  std::optional<Buffer> payload = next.ReadEphemeral(message) && next.MixAgreement(ephemeral)
                                      ? next.Decrypt(message)
                                      : std::nullopt;
  if (payload) *this = next;
  return payload;
}

Noise::SessionKeys Noise::Split() const {
  const auto [first, second] = Hkdf<2>(chaining_key_, {});
  return {first, second};
}

void Noise::MixKey(Bytes material) {
  const auto [chaining_key, key] = Hkdf<2>(chaining_key_, material);
  chaining_key_ = chaining_key;
  key_ = key;
}

void Noise::MixEphemeral(const Key& public_key) {
  MixHash(public_key);
  MixKey(public_key);
}

bool Noise::MixAgreement(const KeyPair& ephemeral) {
  const std::optional<Key> secret = ephemeral.Agree(remote_ephemeral_);
  if (secret) MixKey(*secret);
  return secret.has_value();
}

bool Noise::ReadEphemeral(Bytes message) {
  if (message.size() < kOverhead) return false;
  std::copy_n(message.begin(), remote_ephemeral_.size(), remote_ephemeral_.begin());
  MixEphemeral(remote_ephemeral_);
  return true;
}

Noise::Buffer Noise::Encrypt(Bytes payload) {
  Buffer message(kOverhead + payload.size());
  const std::span<std::byte> text = std::span(message).subspan(sizeof(Key));
  std::ranges::copy(own_ephemeral_, message.begin());
  std::ranges::copy(payload, text.begin());
  Aead(key_).Seal(0, hash_, text);
  MixHash(text);
  return message;
}

std::optional<Noise::Buffer> Noise::Decrypt(Bytes message) {
  const Bytes text = message.subspan(sizeof(Key));
  Buffer payload(message.size() - kOverhead);
  if (!Aead(key_).Open(0, hash_, text, payload.data())) return std::nullopt;
  MixHash(text);
  return payload;
}

}  // namespace holdfast::crypto
