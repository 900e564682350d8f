#include "wire/packet.h"

namespace holdfast::wire {
namespace {

constexpr uint8_t kPacketForm = 0xd0;
constexpr uint8_t kPromptBit = 0x01;
constexpr uint8_t kAlternatePortBit = 0x02;

}  // namespace

std::optional<Packet> ParsePacket(const Verified& datagram) {
  Reader reader(datagram.body());
  const auto form = reader.Get<uint8_t>();
  const PacketHeader header{
      .prompt = (form & kPromptBit) != 0,
      .alternate_port = (form & kAlternatePortBit) != 0,
      .rail = RailId::FromByte(reader.Get<uint8_t>()),
      .connection = reader.Get<ConnectionId>(),
      .number = reader.Get<PacketNumber::Wire>(),
  };
  if (!reader.ok() || !LooksLikePacket(datagram.body())) return std::nullopt;
  return Packet{header, datagram.body().subspan(PacketHeader::kSize)};
}

bool LooksLikePacket(Bytes datagram) {
  return (Reader(datagram).Get<uint8_t>() & ~(kPromptBit | kAlternatePortBit)) == kPacketForm;
}

ConnectionId ApparentConnection(Bytes datagram) {
  Reader reader(datagram);
  reader.Get<uint16_t>();
  return reader.Get<ConnectionId>();
}

size_t PacketWriter::Finish(const PacketHeader& header, bool seal) {
  Writer writer(buffer_);
  writer.Put<uint8_t>(kPacketForm | (header.prompt ? kPromptBit : 0) |
                      (header.alternate_port ? kAlternatePortBit : 0));
  writer.Put(header.rail.ToByte());
  writer.Put(header.connection);
  writer.Put(header.number);
  const size_t size = kPacketOverhead + frames_.size();
  const std::span<std::byte> datagram = buffer_.first(size);
  seal ? Seal(datagram) : Writer(datagram.last(kChecksumSize)).Put(uint64_t{0});
  return size;
}

}  // namespace holdfast::wire
