#include "wire/datagram_kinds.h"

#include <variant>

#include "wire/frames.h"
#include "wire/handshake_packet.h"
#include "wire/reset.h"
#include "wire/route_probe.h"

namespace holdfast {

namespace {

uint32_t KindOf(const wire::AckFrame& /*frame*/) { return kAckKind; }
uint32_t KindOf(const wire::PingFrame& /*frame*/) { return kProbeKind; }
uint32_t KindOf(const wire::NoticeFrame& /*frame*/) { return kProbeKind; }
uint32_t KindOf(const wire::KeepAliveFrame& /*frame*/) { return kProbeKind; }
uint32_t KindOf(const wire::OutletFrame& /*frame*/) { return kProbeKind; }
uint32_t KindOf(const wire::MessageFrame& frame) {
  if (!frame.header.is_rma()) return kMessageKind;
  return frame.header.rma.verb == wire::Rma::Verb::kReply ? kReplyKind : kRmaKind;
}
uint32_t KindOf(const wire::DataFrame& /*frame*/) { return kBulkKind; }
uint32_t KindOf(const wire::ParityFrame& /*frame*/) { return kMessageKind; }
uint32_t KindOf(const wire::OfferFrame& /*frame*/) { return kBulkKind; }
uint32_t KindOf(const wire::OfferReplyFrame& /*frame*/) { return kAckKind; }
uint32_t KindOf(const wire::ControlFrame& frame) {
  return frame.control.type == wire::Control::Type::kClose ? kCloseKind : kControlKind;
}

}  // namespace

uint32_t KindsOf(wire::Bytes datagram, bool unsealed) {
  const std::optional<wire::Verified> verified = wire::Verified::From(datagram, unsealed);
  if (!verified) return wire::IsRouteProbe(datagram) ? uint32_t{kProbeKind} : 0;
  if (const std::optional<wire::Packet> packet = wire::ParsePacket(*verified))
    return KindsOf(*packet);
  if (wire::Reset::From(*verified)) return kResetKind;
  const std::optional<wire::HandshakePacket> handshake = wire::ParseHandshake(*verified);
  if (!handshake || !handshake->speaks_our_version()) return 0;
  return kHelloKind << (static_cast<int>(handshake->type) -
                        static_cast<int>(wire::HandshakePacket::Type::kHello));
}

uint32_t KindsOf(const wire::Packet& packet) {
  wire::FrameReader frames(packet.frames);
  uint32_t kinds = 0;
  while (const std::optional<wire::Frame> frame = frames.Next()) {
    kinds |= std::visit([](const auto& specific) { return KindOf(specific); }, *frame);
  }
  return kinds;
}

}  // namespace holdfast
