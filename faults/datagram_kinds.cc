#include "faults/datagram_kinds.h"

#include <variant>

#include "wire/frames.h"
#include "wire/packet.h"
#include "wire/signal.h"

namespace holdfast {

namespace {

uint32_t KindOf(const wire::AckFrame& /*frame*/) { return kAckKind; }
uint32_t KindOf(const wire::PingFrame& /*frame*/) { return kProbeKind; }
uint32_t KindOf(const wire::MessageFrame& frame) {
  if (!frame.header.is_access()) return kMessageKind;
  return frame.header.access.verb == wire::Access::Verb::kReply ? kReplyKind : kAccessKind;
}
uint32_t KindOf(const wire::DataFrame& /*frame*/) { return kBulkKind; }
uint32_t KindOf(const wire::ControlFrame& frame) {
  return frame.control.type == wire::Control::Type::kClose ? kCloseKind : kControlKind;
}

}  // namespace

uint32_t KindsOf(wire::Bytes datagram) {
  const std::optional<wire::Verified> verified = wire::Verified::From(datagram);
  if (!verified) return 0;
  if (const std::optional<wire::Signal> signal = wire::ParseSignal(*verified)) {
    return kHelloKind << (static_cast<int>(signal->type) -
                          static_cast<int>(wire::Signal::Type::kHello));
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
