#include "diagnostics/datagram_text.h"

#include <array>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "wire/frames.h"
#include "wire/packet.h"
#include "wire/signal.h"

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

std::string Text(const wire::MessageFrame& frame) {
  constexpr std::array kVerbs{"message", "put", "get", "accumulate", "fetch", "reply"};
  const wire::MessageHeader& header = frame.header;
  const wire::Access& access = header.access;
  std::string text =
      absl::StrCat(kVerbs[static_cast<size_t>(access.verb)], " operation=", frame.operation);
  if (!header.is_access()) {
    absl::StrAppendFormat(&text, " context=%d tag=%#x size=%d", header.context, header.tag,
                          header.size);
  } else if (access.verb == wire::Access::Verb::kReply) {
    absl::StrAppend(&text, " to=", header.tag, " verdict=", static_cast<int>(access.verdict));
  } else {
    absl::StrAppendFormat(&text, " key=%#x offset=%d length=%d", header.tag, access.offset,
                          access.length);
  }
  if (frame.is_fragment())
    absl::StrAppend(&text, " bytes=", frame.offset, "+", frame.payload.size());
  return header.announced ? text + " announced" : text;
}

std::string Text(const wire::DataFrame& data) {
  return absl::StrCat("data operation=", data.operation.wire(), " bytes=", data.offset, "+",
                      data.payload.size());
}

std::string Text(const wire::ControlFrame& frame) {
  constexpr std::array kTypes{"pull",          "matched", "declined", "withdrawn", "grant-bytes",
                              "grant-headers", "recall",  "yield",    "close"};
  const wire::Control& control = frame.control;
  return absl::StrCat(kTypes[static_cast<size_t>(control.type) - 1], " operation=", frame.operation,
                      " subject=", control.subject.wire(), " amount=", control.amount);
}

std::string Text(const wire::Signal& signal) {
  constexpr std::array kTypes{"hello", "challenge", "confirm", "welcome", "refusal", "reset"};
  return absl::StrFormat(
      "%s from=%016x to=%016x host=%s%s reason=%d", kTypes[static_cast<size_t>(signal.type) - 1],
      signal.from, signal.to, Quoted(signal.host),
      signal.rank ? absl::StrCat(" rank=", *signal.rank) : "", static_cast<int>(signal.reason));
}

std::string Text(const wire::Packet& packet) {
  std::string text;
  size_t count = 0;
  wire::FrameReader frames(packet.frames);
  while (frames.VisitNext([&](const auto& frame) {
    if (++count <= kMaxFrames) absl::StrAppend(&text, Text(frame), "; ");
  })) {
  }
  if (count > kMaxFrames) absl::StrAppend(&text, count - kMaxFrames, " more; ");
  const wire::PacketHeader& header = packet.header;
  return absl::StrFormat("%s%spacket=%d rail=%d>%d session=%016x%s", text,
                         frames.ok() ? "" : "malformed; ", header.number, header.rail.from,
                         header.rail.to, static_cast<uint64_t>(header.session),
                         header.prompt ? " prompt" : "");
}

}  // namespace

std::string DescribeDatagram(wire::Bytes datagram, bool unsealed) {
  const std::optional<wire::Verified> verified =
      unsealed ? wire::Verified::Trust(datagram) : wire::Verified::From(datagram);
  if (!verified) return "damaged (it fails its checksum)";
  if (const std::optional<wire::Packet> packet = wire::ParsePacket(*verified)) return Text(*packet);
  const std::optional<wire::Signal> signal = wire::ParseSignal(*verified);
  return signal ? Text(*signal) : "malformed (neither a packet nor a signal)";
}

}  // namespace holdfast
