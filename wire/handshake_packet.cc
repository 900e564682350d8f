#include "wire/handshake_packet.h"

#include <algorithm>
#include <utility>

#include "wire/bytes.h"
#include "wire/locator.h"

namespace holdfast::wire {
namespace {

constexpr uint32_t kMagic = 0x54534648;  // "HFST"
constexpr size_t kNonceAt = 32;
constexpr size_t kUnusedSize = 6;
constexpr uint32_t kNoRank = UINT32_MAX;
constexpr uint8_t kWithToken = 0x01;
constexpr uint8_t kWithSecret = 0x02;
constexpr size_t kProofSize = 16;

// The layout has room for a list of locators, and for the index of the sender's in it.
void GetSource(Reader& reader, HandshakePacket& handshake) {
  const size_t index = reader.Get<uint8_t>();
  handshake.alternate_port = reader.Get<uint8_t>() != 0;
  const size_t count = reader.Get<uint8_t>();
  reader.Require(index < count);
  for (size_t i = 0; i < count && reader.ok(); ++i) {
    const Locator locator = GetLocator(reader);
    if (i == index) handshake.locator = locator;
    if (i != index && locator.kind() == Locator::Kind::kLocal) handshake.local = locator;
  }
}

void GetName(Reader& reader, HandshakePacket& handshake) {
  const Bytes host = reader.GetBytes(reader.Get<uint8_t>());
  reader.Require(host.size() <= HandshakePacket::kMaxHost);
  handshake.host.assign(reinterpret_cast<const char*>(host.data()), host.size());
  if (const auto rank = reader.Get<uint32_t>(); rank != kNoRank) handshake.rank = rank;
}

void PutVersionFields(Writer& writer, const HandshakePacket& handshake) {
  writer.Put<uint8_t>((handshake.with_token ? kWithToken : 0) |
                      (handshake.with_secret ? kWithSecret : 0));
  writer.Put(handshake.interface);
  writer.Put(handshake.rail.ToByte());
  writer.Put(handshake.stamp);
  writer.Put(handshake.welcome_size);
  writer.Put(static_cast<uint16_t>(handshake.noise.size()));
  writer.PutBytes(handshake.noise);
}

void GetVersionFields(Reader& reader, HandshakePacket& handshake) {
  const auto flags = reader.Get<uint8_t>();
  handshake.with_token = (flags & kWithToken) != 0;
  handshake.with_secret = (flags & kWithSecret) != 0;
  handshake.interface = reader.Get<uint8_t>();
  handshake.rail = RailId::FromByte(reader.Get<uint8_t>());
  handshake.stamp = reader.Get<uint64_t>();
  handshake.welcome_size = reader.Get<uint16_t>();
  const Bytes noise = reader.GetBytes(reader.Get<uint16_t>());
  handshake.noise.assign(noise.begin(), noise.end());
  reader.Require(reader.size() >= kProofSize && handshake.interface < Address::kMaxLocators &&
                 handshake.welcome_size <= HandshakePacket::kMaxSize);
}

}  // namespace

size_t WriteHandshake(const HandshakePacket& handshake, const crypto::Hmac* prover,
                      std::span<std::byte> buffer, size_t least) {
  Writer writer(buffer);
  const auto pad = [&](size_t size) { std::ranges::fill(writer.Extend(size), std::byte{}); };
  writer.Put(kMagic);
  writer.Put(handshake.type);
  writer.Put(handshake.reason);
  writer.Put(handshake.oldest_version);
  writer.Put(handshake.newest_version);
  writer.Put(handshake.job);
  writer.Put(handshake.from);
  writer.Put(handshake.to);
  writer.Put(handshake.nonce);
  writer.Put(handshake.cookie);
  pad(kUnusedSize);
  writer.Put<uint8_t>(0);
  writer.Put<uint8_t>(handshake.alternate_port ? 1 : 0);
  const bool has_local = handshake.local != Locator();
  writer.Put<uint8_t>(has_local ? 2 : 1);
  PutLocator(writer, handshake.locator);
  if (has_local) PutLocator(writer, handshake.local);
  writer.Put(static_cast<uint8_t>(handshake.host.size()));
  writer.PutBytes(std::as_bytes(std::span(handshake.host)));
  writer.Put(handshake.rank.value_or(kNoRank));
  if (handshake.has_proof()) {
    PutVersionFields(writer, handshake);
    pad(least - std::min(least, writer.size() + kProofSize + kChecksumSize));
    writer.PutBytes(Bytes(prover->Of({buffer.first(writer.size())})).first(kProofSize));
  }
  writer.Extend(kChecksumSize);
  Seal(buffer.first(writer.size()));
  return writer.size();
}

std::optional<HandshakePacket> ParseHandshake(const Verified& datagram) {
  Reader reader(datagram.body());
  reader.Require(reader.Get<uint32_t>() == kMagic);
  // Braces evaluate in order.
  HandshakePacket handshake{
      .type = reader.Get<HandshakePacket::Type>(),
      .reason = reader.Get<Reason>(),
      .oldest_version = reader.Get<uint8_t>(),
      .newest_version = reader.Get<uint8_t>(),
      .job = reader.Get<uint64_t>(),
      .from = reader.Get<uint64_t>(),
      .to = reader.Get<uint64_t>(),
      .nonce = reader.Get<uint64_t>(),
      .cookie = reader.Get<uint64_t>(),
  };
  reader.GetBytes(kUnusedSize);
  GetSource(reader, handshake);
  GetName(reader, handshake);
  // Another version may have other types.
  reader.Require(handshake.from != 0 && (!handshake.speaks_our_version() ||
                                         (handshake.type >= HandshakePacket::Type::kHello &&
                                          handshake.type <= HandshakePacket::Type::kRefusal)));
  if (handshake.has_proof()) GetVersionFields(reader, handshake);
  return reader.ok() ? std::optional(std::move(handshake)) : std::nullopt;
}

bool IsProved(const Verified& datagram, const crypto::Hmac& prover) {
  const Bytes body = datagram.body();
  return crypto::SameBytes(
      body.last(kProofSize),
      Bytes(prover.Of({body.first(body.size() - kProofSize)})).first(kProofSize));
}

std::optional<uint64_t> ApparentNonce(Bytes datagram) {
  Reader reader(datagram);
  reader.Require(reader.Get<uint32_t>() == kMagic);
  reader.GetBytes(kNonceAt - sizeof kMagic);
  const auto nonce = reader.Get<uint64_t>();
  return reader.ok() ? std::optional(nonce) : std::nullopt;
}

}  // namespace holdfast::wire
