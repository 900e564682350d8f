// Parses arbitrary bytes as a datagram, both as they are and with a valid checksum. Whatever the
// parser accepts must lie within the input, and must read the same after being written again.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "base/check.h"
#include "wire/datagram_text.h"
#include "wire/frames.h"
#include "wire/handshake_packet.h"
#include "wire/packet.h"
#include "wire/parameters.h"
#include "wire/reset.h"

namespace holdfast::wire {
namespace {

// Writes a frame with `write`, and reads it back.
template <typename Kind, typename Write, typename Compare>
void CheckRoundTrip(Bytes payload, Write write, Compare same) {
  std::vector<std::byte> buffer(payload.size() + 1024);
  Writer writer(buffer);
  write(writer);
  writer.PutBytes(payload);
  FrameReader reader(std::span(buffer).first(writer.size()));
  const std::optional<Frame> again = reader.Next();
  Check(again && same(std::get<Kind>(*again)) && !reader.Next() && reader.ok(),
        "a frame reads back as it was written");
}

void CheckFrame(const AckFrame& ack) {
  Check(!ack.runs.empty() &&
            std::all_of(ack.runs.begin(), ack.runs.end(), [](auto run) { return run.arrived > 0; }),
        "an ack acknowledges something in each run");
}

void CheckFrame(const PingFrame& ping) {
  CheckRoundTrip<PingFrame>(
      {}, [&](Writer& writer) { WritePing(writer, ping.locator); },
      [&](const PingFrame& again) { return again.locator.ToString() == ping.locator.ToString(); });
}

void CheckFrame(const MessageFrame& frame) {
  const Range<uint64_t> range{frame.offset, frame.offset + frame.payload.size()};
  Check(range.end <= frame.header.size, "a fragment lies within its message");
  const OperationNumber number(frame.operation);
  CheckRoundTrip<MessageFrame>(
      frame.payload,
      [&](Writer& writer) {
        frame.is_fragment() ? WriteMessageFragment(writer, number, frame.header, range)
                            : WriteWholeMessage(writer, number, frame.header);
      },
      [&](const MessageFrame& again) {
        return again.header == frame.header && again.offset == frame.offset;
      });
}

void CheckFrame(const DataFrame& frame) {
  CheckRoundTrip<DataFrame>(
      frame.payload,
      [&](Writer& writer) {
        WriteData(writer, frame.operation, {frame.offset, frame.offset + frame.payload.size()});
      },
      [&](const DataFrame& again) {
        return again.operation == frame.operation && again.offset == frame.offset;
      });
}

void CheckFrame(const ControlFrame& frame) {
  CheckRoundTrip<ControlFrame>(
      {},
      [&](Writer& writer) {
        WriteControl(writer, OperationNumber(frame.operation), frame.control);
      },
      [&](const ControlFrame& again) { return again.control == frame.control; });
}

void CheckFrame(const ParityFrame& frame) {
  CheckRoundTrip<ParityFrame>(
      frame.parity,
      [&](Writer& writer) {
        WriteParity(writer, OperationNumber(frame.operation),
                    {frame.offset, frame.offset + frame.covered}, frame.parity.size());
      },
      [&](const ParityFrame& again) {
        return again.offset == frame.offset && again.covered == frame.covered;
      });
}

void CheckFrame(const OfferFrame& offer) {
  CheckRoundTrip<OfferFrame>(
      {}, [&](Writer& writer) { WriteOffer(writer, offer); },
      [&](const OfferFrame& again) { return again == offer; });
}

void CheckFrame(const OfferReplyFrame& reply) {
  CheckRoundTrip<OfferReplyFrame>(
      {}, [&](Writer& writer) { WriteOfferReply(writer, reply); },
      [&](const OfferReplyFrame& again) { return again.verdict == reply.verdict; });
}

void CheckFrame(const NoticeFrame& notice) {
  CheckRoundTrip<NoticeFrame>(
      {}, [&](Writer& writer) { WriteNotice(writer, notice); },
      [&](const NoticeFrame& again) { return again == notice; });
}

void CheckFrame(const KeepAliveFrame& keep_alive) {
  CheckRoundTrip<KeepAliveFrame>(
      {}, [&](Writer& writer) { WriteKeepAlive(writer, keep_alive); },
      [&](const KeepAliveFrame& again) { return again.interval == keep_alive.interval; });
}

void CheckFrame(const OutletFrame& frame) {
  CheckRoundTrip<OutletFrame>(
      {}, [&](Writer& writer) { WriteOutlet(writer, frame); },
      [&](const OutletFrame& again) { return again.outlet == frame.outlet; });
}

void Parse(Bytes datagram) {
  Check(!DescribeDatagram(datagram).empty(), "anything can be described");
  if (const std::optional<Parameters> parameters = Parameters::From(datagram))
    Check(Parameters::From(parameters->ToBytes()) == parameters, "parameters read back");
  const std::optional<Verified> verified = Verified::From(datagram);
  if (!verified) return;
  const std::optional<Packet> packet = ParsePacket(*verified);
  if (const std::optional<HandshakePacket> handshake = ParseHandshake(*verified);
      handshake && handshake->noise.size() <= HandshakePacket::kMaxSize) {
    const crypto::Hmac prover(crypto::BytesOf("key"));
    std::vector<std::byte> buffer(2 * HandshakePacket::kMaxSize);
    buffer.resize(WriteHandshake(*handshake, &prover, buffer));
    Check(!packet && ParseHandshake(*Verified::From(buffer)) == handshake,
          "a handshake packet reads back, as nothing else");
  }
  if (const std::optional<Reset> reset = Reset::From(*verified)) {
    const auto bytes = reset->ToBytes();
    Check(!packet && Reset::From(*Verified::From(bytes)) == reset,
          "a reset reads back, as nothing else");
  }
  FrameReader frames(packet ? packet->frames : Bytes());
  while (const std::optional<Frame> frame = frames.Next()) {
    std::visit([](const auto& specific) { CheckFrame(specific); }, *frame);
  }
}

}  // namespace
}  // namespace holdfast::wire

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto input = std::as_bytes(std::span(data, size));
  holdfast::wire::Parse(input);
  if (size < holdfast::wire::kChecksumSize) return 0;
  std::vector<std::byte> sealed(input.begin(), input.end());
  holdfast::wire::Seal(sealed);
  holdfast::wire::Parse(sealed);
  return 0;
}
