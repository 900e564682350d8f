#include "wire/datagram_kinds.h"

#include <variant>

#include "wire/frames.h"
#include "wire/handshake_packet.h"
#include "wire/packet.h"

namespace holdfast {

namespace {

uint32_t KindOf(const wire::AckFrame& /*frame*/) { return kAckKind; }
uint32_t KindOf(const wire::PingFrame& /*frame*/) { return kProbeKind; }
uint32_t KindOf(const wire::MessageFrame& frame) {
  if (!frame.header.is_rma()) return kMessageKind;
  return frame.header.rma.verb == wire::Rma::Verb::kReply ? kReplyKind : kRmaKind;
}
uint32_t KindOf(const wire::DataFrame& /*frame*/) { return kBulkKind; }
uint32_t KindOf(const wire::ControlFrame& frame) {
  return frame.control.type == wire::Control::Type::kClose ? kCloseKind : kControlKind;
}

}  // namespace

uint32_t KindsOf(wire::Bytes datagram, bool unsealed) {
  const std::optional<wire::Verified> verified =
      unsealed ? wire::Verified::Trust(datagram) : wire::Verified::From(datagram);
  if (!verified) return 0;
  if (const std::optional<wire::HandshakePacket> handshake = wire::ParseHandshake(*verified)) {
    return kHelloKind << (static_cast<int>(handshake->type) -
                          static_cast<int>(wire::HandshakePacket::Type::kHello));
  }
  const std::optional<wire::Packet> packet = wire::ParsePacket(*verified);
  wire::FrameReader frames(packet ? packet->frames : wire::Bytes());
  uint32_t kinds = 0;
  while (const std::optional<wire::Frame> frame = frames.Next()) {
    kinds |= std::visit([](const auto& specific) { return KindOf(specific); }, *frame);
  }
  return kinds;
}

}  // namespace holdfast
