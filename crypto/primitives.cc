#include "crypto/primitives.h"

#include <endian.h>
#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/provider.h>

#include <cstring>
#include <new>
#include <string_view>

#include "base/check.h"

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

// The functions of OpenSSL's AES-256-GCM, as provider-cipher(7) describes them. The EVP layer above
// them looks parameters up by name for each packet, which adds half to the time of a small one.
struct AesGcm {
  AesGcm() {
    const OSSL_PROVIDER* provider =
        EVP_CIPHER_get0_provider(Must(EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr)));
    provider_context = OSSL_PROVIDER_get0_provider_ctx(provider);
    int not_cacheable = 0;
    const OSSL_ALGORITHM* cipher =
        OSSL_PROVIDER_query_operation(provider, OSSL_OP_CIPHER, &not_cacheable);
    // A colon ends the first name. Later versions also list AES-256-GCM-SIV.
    while (cipher->algorithm_names != nullptr &&
           !std::string_view(cipher->algorithm_names).starts_with("AES-256-GCM:"))
      ++cipher;
    Check(cipher->algorithm_names != nullptr, "a provider lists the cipher that it was chosen for");
    const auto find = [&](int id) {
      const OSSL_DISPATCH* function = cipher->implementation;
      while (function->function_id != 0 && function->function_id != id) ++function;
      Check(function->function_id == id, "an AEAD has the functions of one");
      return function;
    };
    create = OSSL_FUNC_cipher_newctx(find(OSSL_FUNC_CIPHER_NEWCTX));
    destroy = OSSL_FUNC_cipher_freectx(find(OSSL_FUNC_CIPHER_FREECTX));
    begin_sealing = OSSL_FUNC_cipher_encrypt_init(find(OSSL_FUNC_CIPHER_ENCRYPT_INIT));
    begin_opening = OSSL_FUNC_cipher_decrypt_init(find(OSSL_FUNC_CIPHER_DECRYPT_INIT));
    update = OSSL_FUNC_cipher_update(find(OSSL_FUNC_CIPHER_UPDATE));
    finish = OSSL_FUNC_cipher_final(find(OSSL_FUNC_CIPHER_FINAL));
    get = OSSL_FUNC_cipher_get_ctx_params(find(OSSL_FUNC_CIPHER_GET_CTX_PARAMS));
  }

  void* provider_context;
  OSSL_FUNC_cipher_newctx_fn* create;
  OSSL_FUNC_cipher_freectx_fn* destroy;
  OSSL_FUNC_cipher_encrypt_init_fn* begin_sealing;
  OSSL_FUNC_cipher_decrypt_init_fn* begin_opening;
  OSSL_FUNC_cipher_update_fn* update;
  OSSL_FUNC_cipher_final_fn* finish;
  OSSL_FUNC_cipher_get_ctx_params_fn* get;
};

// Looking an algorithm up takes longer than using it, so each is looked up once. They are never
// freed, since endpoints close after every other handler of exit() has run.
struct Algorithms {
  Algorithms() {
    std::array<char, 7> digest{"SHA256"};
    const std::array parameters{
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
        OSSL_PARAM_construct_end()};
    Must(EVP_MAC_CTX_set_params(hmac, parameters.data()));
  }

  int started =
      Must(OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_LOAD_CONFIG, nullptr));
  EVP_MD* sha256 = Must(EVP_MD_fetch(nullptr, "SHA256", nullptr));
  AesGcm aes_gcm;
  // With no key. It is only ever copied.
  EVP_MAC_CTX* hmac = Must(EVP_MAC_CTX_new(Must(EVP_MAC_fetch(nullptr, "HMAC", nullptr))));
};

const Algorithms& Library() {
  static const Algorithms kAlgorithms;
  return kAlgorithms;
}

std::array<OSSL_PARAM, 2> TagParameter(const std::byte* tag) {
  return {{OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, const_cast<std::byte*>(tag),
                                   Aead::kTagSize),
           OSSL_PARAM_END}};
}

}  // namespace

void Free::operator()(EVP_MAC_CTX* context) const { EVP_MAC_CTX_free(context); }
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

void Aead::FreeContext::operator()(void* context) const { Library().aes_gcm.destroy(context); }

Aead::Aead(const Key& key) {
  const AesGcm& cipher = Library().aes_gcm;
  context_.reset(Must(cipher.create(cipher.provider_context)));
  Must(cipher.begin_sealing(context_.get(), In(key), key.size(), nullptr, 0, nullptr));
}

bool Aead::Run(bool sealing, uint64_t nonce, Bytes associated, Bytes text, std::byte* out,
               const OSSL_PARAM* parameters) {
  const AesGcm& cipher = Library().aes_gcm;
  // As Noise lays it out: four zeros, and then the nonce with its highest byte first.
  std::array<unsigned char, 12> iv{};
  const uint64_t big_endian = htobe64(nonce);
  std::memcpy(&iv[4], &big_endian, sizeof big_endian);
  const auto begin = sealing ? cipher.begin_sealing : cipher.begin_opening;
  void* context = context_.get();
  size_t size = 0;
  // Without a place for output, an update takes associated data.
  return begin(context, nullptr, 0, iv.data(), iv.size(), parameters) == 1 &&
         cipher.update(context, nullptr, &size, associated.size(), In(associated),
                       associated.size()) == 1 &&
         cipher.update(context, Out(out), &size, text.size(), In(text), text.size()) == 1 &&
         cipher.finish(context, Out(out), &size, 0) == 1;
}

void Aead::Seal(uint64_t nonce, Bytes associated, std::span<std::byte> text) {
  Check(Run(/*sealing=*/true, nonce, associated, text.first(text.size() - kTagSize), text.data(),
            nullptr) &&
            Library().aes_gcm.get(context_.get(),
                                  TagParameter(text.last(kTagSize).data()).data()) == 1,
        "sealing, which allocates nothing, succeeds");
}

bool Aead::Open(uint64_t nonce, Bytes associated, Bytes sealed, std::byte* plain) {
  return sealed.size() >= kTagSize &&
         Run(/*sealing=*/false, nonce, associated, sealed.first(sealed.size() - kTagSize), plain,
             TagParameter(sealed.last(kTagSize).data()).data());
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
