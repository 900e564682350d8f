#include "wire/packet.h"

namespace holdfast::wire {
namespace {

constexpr uint8_t kPacketForm = 0xd0;
constexpr uint8_t kPromptBit = 0x01;

}  // namespace

std::optional<Packet> ParsePacket(const Verified& datagram) {
  Reader reader(datagram.body());
  const auto form = reader.Get<uint8_t>();
  const PacketHeader header{
      .prompt = (form & kPromptBit) != 0,
      .rail = reader.Get<RailIndex>(),
      .session = reader.Get<SessionId>(),
      .number = reader.Get<PacketNumber::Wire>(),
  };
  if (!reader.ok() || (form & ~kPromptBit) != kPacketForm) return std::nullopt;
  return Packet{header, datagram.body().subspan(PacketHeader::kSize)};
}

size_t PacketWriter::Finish(const PacketHeader& header) {
  Writer writer(buffer_);
  writer.Put<uint8_t>(header.prompt ? kPacketForm | kPromptBit : kPacketForm);
  writer.Put(header.rail);
  writer.Put(header.session);
  writer.Put(header.number);
  const size_t size = kPacketOverhead + frames_.size();
  Seal(buffer_.first(size));
  return size;
}

}  // namespace holdfast::wire
