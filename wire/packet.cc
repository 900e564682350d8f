#include "wire/packet.h"

namespace holdfast::wire {
namespace {

constexpr uint8_t kPlainForm = 0xa0;
constexpr uint8_t kEncryptedForm = 0xa4;
constexpr uint8_t kVersion1Form = 0xd0;
constexpr uint8_t kPromptBit = 0x01;
constexpr uint8_t kAlternatePortBit = 0x02;
constexpr uint8_t kRedundantBit = 0x08;
constexpr uint8_t kFlagBits = kPromptBit | kAlternatePortBit | kRedundantBit;
constexpr uint8_t kUnsprayedBit = 0x20;

bool HasForm(Bytes datagram, uint8_t form) {
  return ((Reader(datagram).Get<uint8_t>() & ~kFlagBits) | kUnsprayedBit) == form;
}

PacketHeader GetHeader(Reader& reader) {
  const auto form = reader.Get<uint8_t>();
  return {.prompt = (form & kPromptBit) != 0,
          .alternate_port = (form & kAlternatePortBit) != 0,
          .rail = RailId::FromByte(reader.Get<uint8_t>()),
          .connection = reader.Get<ConnectionId>(),
          .number = reader.Get<PacketNumber::Wire>(),
          .redundant = (form & kRedundantBit) != 0,
          .sprayed = (form & kUnsprayedBit) == 0};
}

uint16_t HeaderChecksum(Bytes datagram) {
  return static_cast<uint16_t>(Hash(datagram.first(PacketHeader::kSize)));
}

}  // namespace

std::optional<Packet> ParsePacket(const Verified& datagram) {
  Reader reader(datagram.body());
  const PacketHeader header = GetHeader(reader);
  if (!reader.ok() || !HasForm(datagram.body(), kPlainForm)) return std::nullopt;
  return Packet{header, datagram.body().subspan(PacketHeader::kSize)};
}

std::optional<EncryptedPacket> EncryptedPacket::From(Bytes datagram) {
  if (!HasForm(datagram, kEncryptedForm) || datagram.size() < kEncryptedPacketOverhead)
    return std::nullopt;
  Reader reader(datagram);
  const PacketHeader header = GetHeader(reader);
  if (reader.Get<uint16_t>() != HeaderChecksum(datagram)) return std::nullopt;
  return EncryptedPacket{header, datagram};
}

std::optional<Packet> EncryptedPacket::Decrypt(PacketCipher& cipher,
                                               std::vector<std::byte>& room) const {
  if (room.size() < datagram.size()) room.resize(datagram.size());
  if (!cipher.Open(header.rail, header.number, datagram.first(kEncryptedHeaderSize),
                   datagram.subspan(kEncryptedHeaderSize), room.data()))
    return std::nullopt;
  return Packet{
      header, {room.data(), datagram.size() - kEncryptedPacketOverhead}, /*encrypted=*/true};
}

bool LooksLikePacket(Bytes datagram) {
  return HasForm(datagram, kPlainForm) || HasForm(datagram, kEncryptedForm);
}

bool LooksRedundant(Bytes datagram) {
  return LooksLikePacket(datagram) && (Reader(datagram).Get<uint8_t>() & kRedundantBit) != 0;
}

bool LooksSprayed(Bytes datagram) {
  return LooksLikePacket(datagram) && (Reader(datagram).Get<uint8_t>() & kUnsprayedBit) == 0;
}

bool LooksLikeVersion1Packet(Bytes datagram) {
  return (Reader(datagram).Get<uint8_t>() & ~kFlagBits) == kVersion1Form;
}

ConnectionId ApparentConnection(Bytes datagram) {
  Reader reader(datagram);
  reader.Get<uint16_t>();
  return reader.Get<ConnectionId>();
}

size_t PacketWriter::Finish(const PacketHeader& header, bool checksum) {
  Writer writer(buffer_);
  const uint8_t form = cipher_ != nullptr ? kEncryptedForm : kPlainForm;
  writer.Put<uint8_t>((header.sprayed ? form ^ kUnsprayedBit : form) |
                      (header.prompt ? kPromptBit : 0) | (header.redundant ? kRedundantBit : 0) |
                      (header.alternate_port ? kAlternatePortBit : 0));
  writer.Put(header.rail.ToByte());
  writer.Put(header.connection);
  writer.Put(header.number);
  if (cipher_ != nullptr) {
    writer.Put(HeaderChecksum(buffer_));
    const std::span<std::byte> datagram = buffer_.first(kEncryptedPacketOverhead + frames_.size());
    cipher_->Seal(header.rail, header.number, datagram.first(kEncryptedHeaderSize),
                  datagram.subspan(kEncryptedHeaderSize));
    return datagram.size();
  }
  const std::span<std::byte> datagram = buffer_.first(kPacketOverhead + frames_.size());
  checksum ? Seal(datagram) : Writer(datagram.last(kChecksumSize)).Put(uint64_t{0});
  return datagram.size();
}

}  // namespace holdfast::wire
