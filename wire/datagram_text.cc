#include "wire/datagram_text.h"

#include <array>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "wire/frames.h"
#include "wire/handshake_packet.h"
#include "wire/reset.h"
#include "wire/route_probe.h"

namespace holdfast {

namespace {

// A packet can hold thousands.
constexpr size_t kMaxFrames = 4;

std::string Text(const wire::AckFrame& ack) {
  uint64_t missing = 0;
  for (const wire::AckFrame::Run& run : ack.runs) missing += run.missing;
  return absl::StrCat("ack largest=", ack.largest, " missing=", missing,
                      " delay=", FormatDuration(ack.delay));
}

std::string Text(const wire::PingFrame& /*ping*/) { return "ping"; }

std::string Text(const wire::NoticeFrame& notice) {
  std::string text = absl::StrCat("notice ", notice.version, " of locators");
  for (const Locator& locator : notice.locators) absl::StrAppend(&text, " ", locator.ToString());
  return text;
}

std::string Text(const wire::KeepAliveFrame& /*keep_alive*/) { return "keep-alive"; }

std::string Text(const wire::OutletFrame& frame) { return absl::StrCat("outlet ", frame.outlet); }

std::string Text(const wire::MessageFrame& frame) {
  constexpr std::array kVerbs{"message", "put", "get", "accumulate", "fetch", "reply"};
  const wire::MessageHeader& header = frame.header;
  const wire::Rma& rma = header.rma;
  std::string text =
      absl::StrCat(kVerbs[static_cast<size_t>(rma.verb)], " operation=", frame.operation);
  if (!header.is_rma()) {
    absl::StrAppendFormat(&text, " context=%d tag=%#x size=%d", header.context, header.tag,
                          header.size);
  } else if (rma.verb == wire::Rma::Verb::kReply) {
    absl::StrAppend(&text, " to=", header.tag, " verdict=", static_cast<int>(rma.verdict));
  } else {
    absl::StrAppend(&text, " offset=", rma.offset, " length=", rma.length);
  }
  if (frame.is_fragment())
    absl::StrAppend(&text, " bytes=", frame.offset, "+", frame.payload.size());
  return header.rendezvous ? text + " rendezvous" : text;
}

std::string Text(const wire::DataFrame& data) {
  return absl::StrCat("data operation=", data.operation.wire(), " bytes=", data.offset, "+",
                      data.payload.size());
}

std::string Text(const wire::ParityFrame& frame) {
  return absl::StrCat("parity operation=", frame.operation, " bytes=", frame.offset, "+",
                      frame.covered);
}

std::string Text(const wire::OfferFrame& offer) {
  return absl::StrCat("offer operation=", offer.operation.wire(), " bytes=", offer.offset, "+",
                      offer.size);
}

std::string Text(const wire::OfferReplyFrame& reply) {
  return absl::StrCat("offer-reply verdict=", static_cast<int>(reply.verdict));
}

std::string Text(const wire::ControlFrame& frame) {
  constexpr std::array kTypes{"pull",          "matched", "declined", "withdrawn", "grant-bytes",
                              "grant-headers", "recall",  "yield",    "close"};
  const wire::Control& control = frame.control;
  const size_t index = static_cast<size_t>(control.type) - 1;
  return absl::StrCat(index < kTypes.size() ? kTypes[index] : "control",
                      " operation=", frame.operation, " subject=", control.subject.wire(),
                      " amount=", control.amount);
}

std::string OfOtherVersion(int version) {
  return absl::StrCat("unreadable (it is of wire version ", version,
                      ", and this holdfast reads version ", wire::kVersion, ")");
}

std::string Text(const wire::HandshakePacket& handshake) {
  if (!handshake.speaks_our_version()) return OfOtherVersion(handshake.newest_version);
  if (!handshake.has_proof())
    return absl::StrCat("refusal reason=", static_cast<int>(handshake.reason));
  constexpr std::array kTypes{"hello", "challenge", "confirm", "welcome"};
  return absl::StrFormat("%s from=%016x to=%016x host=%s%s",
                         kTypes[static_cast<size_t>(handshake.type) - 1], handshake.from,
                         handshake.to, Quoted(handshake.host),
                         handshake.rank ? absl::StrCat(" rank=", *handshake.rank) : "");
}

std::string Text(const wire::PacketHeader& header) {
  return absl::StrFormat("packet=%d rail=%d>%d%s%s", header.number, header.rail.from,
                         header.rail.to, header.prompt ? " prompt" : "",
                         header.sprayed ? " sprayed" : "");
}

}  // namespace

std::string DescribePacket(const wire::Packet& packet) {
  std::string text;
  size_t count = 0;
  wire::FrameReader frames(packet.frames);
  while (frames.VisitNext([&](const auto& frame) {
    if (++count <= kMaxFrames) absl::StrAppend(&text, Text(frame), "; ");
  })) {
  }
  if (count > kMaxFrames) absl::StrAppend(&text, count - kMaxFrames, " more; ");
  return absl::StrCat(text, frames.ok() ? "" : "malformed; ", Text(packet.header),
                      packet.encrypted ? " encrypted" : "");
}

std::string DescribeDatagram(wire::Bytes datagram, bool unsealed) {
  if (const std::optional<wire::EncryptedPacket> encrypted = wire::EncryptedPacket::From(datagram))
    return "encrypted; " + Text(encrypted->header);
  const std::optional<wire::Verified> verified = wire::Verified::From(datagram, unsealed);
  if (!verified)
    return wire::IsRouteProbe(datagram) ? "route probe" : "damaged (it fails its checksum)";
  if (const std::optional<wire::Packet> packet = wire::ParsePacket(*verified))
    return DescribePacket(*packet);
  if (const std::optional<wire::Reset> reset = wire::Reset::From(*verified))
    return absl::StrCat("reset reason=", static_cast<int>(reset->reason));
  if (const std::optional<wire::HandshakePacket> handshake = wire::ParseHandshake(*verified))
    return Text(*handshake);
  return wire::LooksLikeVersion1Packet(datagram) ? OfOtherVersion(1)
                                                 : "malformed (it has no known form)";
}

}  // namespace holdfast
