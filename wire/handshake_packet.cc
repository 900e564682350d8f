#include "wire/handshake_packet.h"

#include "wire/bytes.h"
#include "wire/locator.h"

namespace holdfast::wire {
namespace {

constexpr uint32_t kMagic = 0x54534648;  // "HFST"
constexpr uint32_t kNoRank = UINT32_MAX;

std::vector<Locator> GetLocators(Reader& reader) {
  const size_t count = reader.Get<uint8_t>();
  reader.Require(count <= Address::kMaxLocators);
  std::vector<Locator> locators;
  while (reader.ok() && locators.size() < count) locators.push_back(GetLocator(reader));
  return locators;
}

std::string GetHost(Reader& reader) {
  const Bytes name = reader.GetBytes(reader.Get<uint8_t>());
  reader.Require(name.size() <= HandshakePacket::kMaxHost);
  return {reinterpret_cast<const char*>(name.data()), name.size()};
}

std::optional<uint32_t> GetRank(Reader& reader) {
  const auto rank = reader.Get<uint32_t>();
  return rank == kNoRank ? std::nullopt : std::optional(rank);
}

}  // namespace

size_t WriteHandshake(const HandshakePacket& handshake, std::span<std::byte> buffer) {
  Writer writer(buffer);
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
  writer.Put(handshake.receive_buffer);
  writer.Put(handshake.max_datagram);
  writer.Put(handshake.interface);
  writer.Put<uint8_t>(handshake.alternate_port ? 1 : 0);
  writer.Put(static_cast<uint8_t>(handshake.locators.size()));
  for (const Locator& locator : handshake.locators) PutLocator(writer, locator);
  writer.Put(static_cast<uint8_t>(handshake.host.size()));
  writer.PutBytes(std::as_bytes(std::span(handshake.host)));
  writer.Put(handshake.rank.value_or(kNoRank));
  writer.Extend(kChecksumSize);
  Seal(buffer.first(writer.size()));
  return writer.size();
}

std::optional<HandshakePacket> ParseHandshake(const Verified& datagram) {
  Reader reader(datagram.body());
  reader.Require(reader.Get<uint32_t>() == kMagic);
  // Braces evaluate in order. Bytes after the rank are for later versions, and are ignored.
  const HandshakePacket handshake{
      .type = reader.Get<HandshakePacket::Type>(),
      .reason = reader.Get<HandshakePacket::Reason>(),
      .oldest_version = reader.Get<uint8_t>(),
      .newest_version = reader.Get<uint8_t>(),
      .job = reader.Get<uint64_t>(),
      .from = reader.Get<uint64_t>(),
      .to = reader.Get<uint64_t>(),
      .nonce = reader.Get<uint64_t>(),
      .cookie = reader.Get<uint64_t>(),
      .receive_buffer = reader.Get<uint32_t>(),
      .max_datagram = reader.Get<uint16_t>(),
      .interface = reader.Get<uint8_t>(),
      .alternate_port = reader.Get<uint8_t>() != 0,
      .locators = GetLocators(reader),
      .host = GetHost(reader),
      .rank = GetRank(reader),
  };
  reader.Require(handshake.type >= HandshakePacket::Type::kHello &&
                 handshake.type <= HandshakePacket::Type::kReset);
  reader.Require(handshake.from != 0 && handshake.interface < handshake.locators.size());
  return reader.ok() ? std::optional(handshake) : std::nullopt;
}

}  // namespace holdfast::wire
