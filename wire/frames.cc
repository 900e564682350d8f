#include "wire/frames.h"

#include <algorithm>
#include <chrono>

#include "wire/locator.h"

namespace holdfast::wire {
namespace {

constexpr std::array kFeedbackFields{&Feedback::rebuilt, &Feedback::capable, &Feedback::marked,
                                     &Feedback::window};

constexpr uint8_t kMessageType = 0x10;  // With the four flags below in its low bits.

constexpr uint8_t kRmaType = 0x20;  // Likewise.
constexpr uint8_t kMessageFlags = 0x0f;
constexpr uint8_t kHasImmediate = 0x01;
constexpr uint8_t kWantsMatch = 0x02;
constexpr uint8_t kRendezvous = 0x04;
constexpr uint8_t kFragment = 0x08;

constexpr size_t kCoveredWidth = 3;
constexpr size_t kOffsetWidth = DataFrame::kOffsetWidth;
static_assert(kMaxMessage < uint64_t{1} << (8 * kOffsetWidth));
static_assert(kMaxShortMessage - 1 <= UINT16_MAX, "a fragment's offset has 16 bits");

uint32_t Microseconds(Duration delay) {
  const auto count = std::chrono::duration_cast<std::chrono::microseconds>(delay).count();
  return static_cast<uint32_t>(std::clamp<int64_t>(count, 0, UINT32_MAX));
}

// Calls `put` with each varint of an ack's runs, in wire order.
template <typename Put>
void ForEachRunField(std::span<const Range<PacketNumber>> ranges, Put put) {
  for (size_t i = ranges.size(); i-- > 0;) {
    if (i + 1 < ranges.size()) put(ranges[i + 1].begin - ranges[i].end);
    // A long job's one range outgrows the field. Its newest part is all that a sender can need.
    put(std::min<uint64_t>(ranges[i].size(), UINT32_MAX));
  }
}

bool SuitsItsAccess(const MessageHeader& header) {
  const Rma& rma = header.rma;
  return (!header.rendezvous || (rma.verb == Rma::Verb::kPut && header.size > 0)) &&
         (rma.verb == Rma::Verb::kReply ? header.size <= kMaxReply
                                        : header.size == rma.payload_size());
}

// A store through a writer could change the writer itself, for all that a compiler knows. A copy of
// it stays in registers.
void WriteMessageHeader(Writer& original, uint8_t flags, OperationNumber operation,
                        const MessageHeader& header) {
  Writer writer = original;
  if (header.has_immediate) flags |= kHasImmediate;
  if (header.wants_match) flags |= kWantsMatch;
  if (header.rendezvous) flags |= kRendezvous;
  writer.Put<uint8_t>((header.is_rma() ? kRmaType : kMessageType) | flags);
  writer.Put(operation.wire());
  writer.Put(header.sequence);
  writer.Put(header.tag);
  writer.PutVarint(header.context);
  writer.PutVarint(header.size);
  if (header.has_immediate) writer.PutVarint(header.immediate);
  original = writer;
  if (header.is_rma()) PutRma(original, header.rma);
}

// What follows the operation number.
[[gnu::always_inline]] inline void ReadMessageHeader(Reader& reader, uint8_t type,
                                                     MessageHeader& header) {
  header.has_immediate = (type & kHasImmediate) != 0;
  header.wants_match = (type & kWantsMatch) != 0;
  header.rendezvous = (type & kRendezvous) != 0;
  header.sequence = reader.Get<MessageNumber::Wire>();
  header.tag = reader.Get<Tag>();
  header.context = reader.GetVarint<Context>();
  header.size = reader.GetVarint();
  if (header.has_immediate) header.immediate = reader.GetVarint();
  if ((type & kRmaType) != 0) {
    header.rma = GetRma(reader);
    reader.Require(SuitsItsAccess(header));
  }
  reader.Require(header.size <= (header.rendezvous ? kMaxMessage : kMaxShortMessage));
}

}  // namespace

bool AckFrame::Names(PacketNumber number, PacketNumber unwrapped_largest) const {
  if (number > unwrapped_largest) return false;
  uint64_t below = unwrapped_largest - number;
  for (const Run& run : runs) {
    if (below < uint64_t{run.missing} + run.arrived) return below >= run.missing;
    below -= uint64_t{run.missing} + run.arrived;
  }
  return false;
}

size_t AckSize(std::span<const Range<PacketNumber>> ranges, Duration delay,
               const Feedback& feedback) {
  size_t size = 1 + sizeof(PacketNumber::Wire) + VarintSize(Microseconds(delay)) + 1;
  ForEachRunField(ranges, [&](uint64_t field) { size += VarintSize(field); });
  if (feedback == Feedback()) return size;
  for (const auto field : kFeedbackFields) size += VarintSize(feedback.*field);
  return size;
}

void WriteAck(Writer& writer, std::span<const Range<PacketNumber>> ranges, Duration delay,
              const Feedback& feedback) {
  Check(!ranges.empty() && ranges.size() <= AckFrame::kMaxRuns, "an ack has 1 to 255 runs");
  const bool plain = feedback == Feedback();
  writer.Put(plain ? kAckType : kAckWithFeedbackType);
  writer.Put((ranges.back().end - 1).wire());
  writer.PutVarint(Microseconds(delay));
  writer.Put(static_cast<uint8_t>(ranges.size()));
  ForEachRunField(ranges, [&](uint64_t field) { writer.PutVarint(field); });
  if (plain) return;
  for (const auto field : kFeedbackFields) writer.PutVarint(feedback.*field);
}

void WritePing(Writer& writer, const Locator& locator) {
  writer.Put(kPingType);
  PutLocator(writer, locator);
}

void WriteNotice(Writer& writer, const NoticeFrame& notice) {
  writer.Put(kNoticeType);
  writer.PutVarint(notice.version);
  writer.PutVarint(notice.max_datagram);
  writer.Put(static_cast<uint8_t>(notice.locators.size()));
  for (const Locator& locator : notice.locators) PutLocator(writer, locator);
}

void WriteKeepAlive(Writer& writer, const KeepAliveFrame& keep_alive) {
  writer.Put(kKeepAliveType);
  writer.PutVarint(static_cast<uint64_t>(keep_alive.interval / std::chrono::milliseconds(1)));
}

void WriteOutlet(Writer& writer, const OutletFrame& frame) {
  writer.Put(kOutletType);
  writer.Put(frame.outlet);
}

void WritePadding(Writer& writer) {
  const std::span<std::byte> rest = writer.Extend(writer.room());
  std::fill(rest.begin(), rest.end(), std::byte{kPaddingType});
}

size_t WholeMessageSize(const MessageHeader& header) {
  return 1 + sizeof(OperationNumber::Wire) + sizeof header.sequence + sizeof header.tag +
         VarintSize(header.context) + VarintSize(header.size) +
         (header.has_immediate ? VarintSize(header.immediate) : 0) +
         (header.is_rma() ? RmaSize(header.rma) : 0);
}

size_t MessageFragmentSize(const MessageHeader& header) {
  return WholeMessageSize(header) + 2 * sizeof(uint16_t);
}

void WriteWholeMessage(Writer& writer, OperationNumber operation, const MessageHeader& header) {
  WriteMessageHeader(writer, 0, operation, header);
}

void WriteMessageFragment(Writer& writer, OperationNumber operation, const MessageHeader& header,
                          Range<uint64_t> bytes) {
  WriteMessageHeader(writer, kFragment, operation, header);
  writer.Put(static_cast<uint16_t>(bytes.begin));
  writer.Put(static_cast<uint16_t>(bytes.size()));
}

MessageHeader HeaderOf(Bytes frame) {
  Reader reader(frame);
  const auto type = reader.Get<uint8_t>();
  reader.Get<OperationNumber::Wire>();
  MessageHeader header;
  ReadMessageHeader(reader, type, header);
  return header;
}

void WriteData(Writer& frames, OperationNumber operation, Range<uint64_t> bytes) {
  Writer writer(frames.Extend(DataFrame::kSize));
  writer.Put(kDataType);
  writer.Put(operation.value());
  writer.Put<uint64_t, kOffsetWidth>(bytes.begin);
  writer.Put(static_cast<uint16_t>(bytes.size()));
}

void WriteParity(Writer& writer, OperationNumber operation, Range<uint64_t> covered, size_t size) {
  writer.Put(kParityType);
  writer.Put(operation.wire());
  writer.Put(static_cast<uint16_t>(covered.begin));
  writer.Put<uint64_t, kCoveredWidth>(covered.size());
  writer.Put(static_cast<uint16_t>(size));
}

void WriteOffer(Writer& writer, const OfferFrame& offer) {
  writer.Put(kOfferType);
  writer.Put(offer.operation.value());
  writer.Put<uint64_t, kOffsetWidth>(offer.offset);
  writer.Put(offer.size);
  writer.Put(offer.address);
  writer.Put(offer.lease);
}

void WriteOfferReply(Writer& writer, const OfferReplyFrame& reply) {
  writer.Put(kOfferReplyType);
  writer.Put(reply.verdict);
}

size_t ControlSize(const Control& control) {
  return 1 + sizeof(OperationNumber::Wire) + 1 + VarintSize(control.subject.value()) +
         VarintSize(control.amount);
}

void WriteControl(Writer& writer, OperationNumber operation, const Control& control) {
  writer.Put(kControlType);
  writer.Put(operation.wire());
  writer.Put(control.type);
  writer.PutVarint(control.subject.value());
  writer.PutVarint(control.amount);
}

std::optional<Frame> FrameReader::Next() {
  std::optional<Frame> next;
  VisitNext([&](const auto& frame) { next = frame; });
  return next;
}

PingFrame FrameReader::ReadPing() { return {GetLocator(reader_)}; }

NoticeFrame FrameReader::ReadNotice() {
  NoticeFrame notice{reader_.GetVarint<uint32_t>(), reader_.GetVarint<uint32_t>()};
  const size_t count = reader_.Get<uint8_t>();
  reader_.Require(count <= Address::kMaxLocators);
  while (reader_.ok() && notice.locators.size() < count)
    notice.locators.push_back(GetLocator(reader_));
  return notice;
}

KeepAliveFrame FrameReader::ReadKeepAlive() {
  return {std::chrono::milliseconds(reader_.GetVarint<uint32_t>())};
}

AckFrame FrameReader::ReadAck(uint8_t type) {
  AckFrame ack{.largest = reader_.Get<PacketNumber::Wire>(),
               .delay = std::chrono::microseconds(reader_.GetVarint<uint32_t>())};
  const size_t count = reader_.Get<uint8_t>();
  reader_.Require(count > 0);
  for (size_t i = 0; i < count; ++i) {
    runs_[i] = {i == 0 ? 0 : reader_.GetVarint<uint32_t>(), reader_.GetVarint<uint32_t>()};
    reader_.Require(runs_[i].arrived > 0 && (i == 0 || runs_[i].missing > 0));
  }
  ack.runs = std::span(runs_).first(count);
  if (type == kAckType) return ack;
  for (const auto field : kFeedbackFields) ack.feedback.*field = reader_.GetVarint();
  return ack;
}

MessageFrame FrameReader::ReadMessage(uint8_t type) {
  reader_.Require((type & ~kMessageFlags) == kMessageType || (type & ~kMessageFlags) == kRmaType);
  MessageFrame frame{.operation = reader_.Get<OperationNumber::Wire>()};
  MessageHeader& header = frame.header;
  ReadMessageHeader(reader_, type, header);

  uint64_t carried = header.rendezvous ? 0 : header.size;
  if ((type & kFragment) != 0) {
    frame.offset = reader_.Get<uint16_t>();
    carried = reader_.Get<uint16_t>();
    reader_.Require(!header.rendezvous && carried > 0 && frame.offset + carried <= header.size);
  }
  frame.payload = reader_.GetBytes(carried);
  return frame;
}

DataFrame FrameReader::ReadData() {
  const DataFrame frame{.operation = OperationNumber(reader_.Get<uint64_t>()),
                        .offset = reader_.Get<uint64_t, kOffsetWidth>(),
                        .payload = reader_.GetBytes(reader_.Get<uint16_t>())};
  reader_.Require(!frame.payload.empty());
  return frame;
}

ParityFrame FrameReader::ReadParity() {
  const ParityFrame frame{.operation = reader_.Get<OperationNumber::Wire>(),
                          .offset = reader_.Get<uint16_t>(),
                          .covered = reader_.Get<uint64_t, kCoveredWidth>(),
                          .parity = reader_.GetBytes(reader_.Get<uint16_t>())};
  reader_.Require(!frame.parity.empty() && frame.offset + frame.covered <= kMaxShortMessage);
  return frame;
}

OfferFrame FrameReader::ReadOffer() {
  const OfferFrame offer{.operation = OperationNumber(reader_.Get<uint64_t>()),
                         .offset = reader_.Get<uint64_t, kOffsetWidth>(),
                         .size = reader_.Get<uint32_t>(),
                         .address = reader_.Get<uint64_t>(),
                         .lease = reader_.Get<uint64_t>()};
  reader_.Require(offer.size > 0);
  return offer;
}

OfferReplyFrame FrameReader::ReadOfferReply() {
  const OfferReplyFrame reply{reader_.Get<OfferReplyFrame::Verdict>()};
  reader_.Require(reply.verdict <= OfferReplyFrame::Verdict::kSendAll);
  return reply;
}

ControlFrame FrameReader::ReadControl() {
  return {.operation = reader_.Get<OperationNumber::Wire>(),
          .control = {.type = reader_.Get<Control::Type>(),
                      .subject = OperationNumber(reader_.GetVarint()),
                      .amount = reader_.GetVarint()}};
}

}  // namespace holdfast::wire
