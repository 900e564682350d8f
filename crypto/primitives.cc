#include "crypto/primitives.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <cstring>
#include <new>

namespace holdfast::crypto {
namespace {

constexpr const char* kCurve = "X25519";

// The algorithms are compiled in, so OpenSSL fails only for want of memory.
template <typename Outcome>
Outcome Must(Outcome outcome) {
  if (!outcome) throw std::bad_alloc();
  return outcome;
}

const unsigned char* In(Bytes bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* Out(std::byte* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

// Looking an algorithm up takes longer than using it, so each is looked up once. They are never
// freed, since endpoints close after every other handler of exit() has run.
struct Algorithms {
  Algorithms() {
    Must(OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_LOAD_CONFIG, nullptr));
    sha256 = Must(EVP_MD_fetch(nullptr, "SHA256", nullptr));
    aes_gcm = Must(EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr));
    hmac = Must(EVP_MAC_CTX_new(Must(EVP_MAC_fetch(nullptr, "HMAC", nullptr))));
    std::array<char, 7> digest{"SHA256"};
    const std::array parameters{
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
        OSSL_PARAM_construct_end()};
    Must(EVP_MAC_CTX_set_params(hmac, parameters.data()));
  }

  EVP_MD* sha256;
  EVP_CIPHER* aes_gcm;
  EVP_MAC_CTX* hmac;  // With no key. It is only ever copied.
};

const Algorithms& Library() {
  static const Algorithms kAlgorithms;
  return kAlgorithms;
}

std::array<OSSL_PARAM, 2> TagParameter(const std::byte* tag) {
  return {OSSL_PARAM_construct_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, const_cast<std::byte*>(tag),
                                            Aead::kTagSize),
          OSSL_PARAM_construct_end()};
}

}  // namespace

void Free::operator()(EVP_MAC_CTX* context) const { EVP_MAC_CTX_free(context); }
void Free::operator()(EVP_CIPHER_CTX* context) const { EVP_CIPHER_CTX_free(context); }
void Free::operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }

bool SameBytes(Bytes one, Bytes other) {
  return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

Key::~Key() { OPENSSL_cleanse(data(), size()); }

uint64_t Key::ToNumber() const {
  uint64_t number = 0;
  std::memcpy(&number, data(), sizeof number);
  return number;
}

Key Sha256(std::initializer_list<Bytes> parts) {
  const EVP_MD* sha256 = Library().sha256;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(Must(EVP_MD_CTX_new()),
                                                                        EVP_MD_CTX_free);
  Must(EVP_DigestInit_ex2(context.get(), sha256, nullptr));
  for (const Bytes part : parts) Must(EVP_DigestUpdate(context.get(), part.data(), part.size()));
  Key digest;
  Must(EVP_DigestFinal_ex(context.get(), Out(digest.data()), nullptr));
  return digest;
}

Hmac::Hmac(Bytes key) : context_(Must(EVP_MAC_CTX_dup(Library().hmac))) {
  Must(EVP_MAC_init(context_.get(), In(key), key.size(), nullptr));
}

Key Hmac::Of(std::initializer_list<Bytes> parts) const {
  Must(EVP_MAC_init(context_.get(), nullptr, 0, nullptr));
  for (const Bytes part : parts) Must(EVP_MAC_update(context_.get(), In(part), part.size()));
  Key digest;
  Must(EVP_MAC_final(context_.get(), Out(digest.data()), nullptr, digest.size()));
  return digest;
}

Aead::Aead(const Key& key) {
  const EVP_CIPHER* aes_gcm = Library().aes_gcm;
  context_.reset(Must(EVP_CIPHER_CTX_new()));
  Must(EVP_CipherInit_ex2(context_.get(), aes_gcm, In(key), nullptr, 1, nullptr));
}

void Aead::Run(bool sealing, uint64_t nonce, Bytes associated, Bytes text, std::byte* out) {
  // As Noise lays it out: four zeros, and then the nonce with its highest byte first.
  std::array<unsigned char, 12> iv{};
  for (size_t at = iv.size(); nonce != 0; nonce >>= 8) iv[--at] = static_cast<unsigned char>(nonce);
  int size = 0;
  Must(EVP_CipherInit_ex2(context_.get(), nullptr, nullptr, iv.data(), sealing ? 1 : 0, nullptr));
  if (!associated.empty())
    Must(EVP_CipherUpdate(context_.get(), nullptr, &size, In(associated),
                          static_cast<int>(associated.size())));
  if (!text.empty())
    Must(
        EVP_CipherUpdate(context_.get(), Out(out), &size, In(text), static_cast<int>(text.size())));
}

void Aead::Seal(uint64_t nonce, Bytes associated, std::span<std::byte> text) {
  std::byte* tag = text.last(kTagSize).data();
  Run(/*sealing=*/true, nonce, associated, text.first(text.size() - kTagSize), text.data());
  int size = 0;
  Must(EVP_CipherFinal_ex(context_.get(), Out(tag), &size));
  Must(EVP_CIPHER_CTX_get_params(context_.get(), TagParameter(tag).data()));
}

bool Aead::Open(uint64_t nonce, Bytes associated, Bytes sealed, std::byte* plain) {
  if (sealed.size() < kTagSize) return false;
  Run(/*sealing=*/false, nonce, associated, sealed.first(sealed.size() - kTagSize), plain);
  Must(
      EVP_CIPHER_CTX_set_params(context_.get(), TagParameter(sealed.last(kTagSize).data()).data()));
  int size = 0;
  return EVP_CipherFinal_ex(context_.get(), Out(plain), &size) == 1;
}

KeyPair::KeyPair(const Key& private_key) {
  Library();
  key_.reset(Must(EVP_PKEY_new_raw_private_key_ex(nullptr, kCurve, nullptr, In(private_key),
                                                  private_key.size())));
  size_t size = public_key_.size();
  Must(EVP_PKEY_get_raw_public_key(key_.get(), Out(public_key_.data()), &size));
}

std::optional<Key> KeyPair::Agree(const Key& others_public_key) const {
  const std::unique_ptr<EVP_PKEY, Free> other(Must(EVP_PKEY_new_raw_public_key_ex(
      nullptr, kCurve, nullptr, In(others_public_key), others_public_key.size())));
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(
      Must(EVP_PKEY_CTX_new(key_.get(), nullptr)), EVP_PKEY_CTX_free);
  Must(EVP_PKEY_derive_init(context.get()) == 1 &&
       EVP_PKEY_derive_set_peer_ex(context.get(), other.get(), /*validate_peer=*/0) == 1);
  Key secret;
  size_t size = secret.size();
  if (EVP_PKEY_derive(context.get(), Out(secret.data()), &size) != 1) return std::nullopt;
  return secret;
}

}  // namespace holdfast::crypto
