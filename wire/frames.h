// The frames that a packet carries. docs/wire-format.md gives their layout.
//
// Each has a function that writes it and, where a packet may lack room, one that gives its size.
// Frames with a payload are written up to it, and the caller appends it straight from its source.

#ifndef HOLDFAST_WIRE_FRAMES_H_
#define HOLDFAST_WIRE_FRAMES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/message.h"
#include "holdfast/time.h"
#include "seq/range_set.h"
#include "seq/sequence_number.h"
#include "wire/bytes.h"
#include "wire/rma.h"

namespace holdfast::wire {

// The first byte of each. That of a message has flags in it.
inline constexpr uint8_t kPaddingType = 0x00;
inline constexpr uint8_t kAckType = 0x01;
inline constexpr uint8_t kPingType = 0x02;
inline constexpr uint8_t kDataType = 0x03;
inline constexpr uint8_t kControlType = 0x04;
inline constexpr uint8_t kOfferType = 0x05;
inline constexpr uint8_t kOfferReplyType = 0x06;
inline constexpr uint8_t kParityType = 0x07;
inline constexpr uint8_t kAckWithFeedbackType = 0x08;
inline constexpr uint8_t kNoticeType = 0x09;
inline constexpr uint8_t kKeepAliveType = 0x0a;
inline constexpr uint8_t kOutletType = 0x0b;
// This type and all above it are for later releases. Each is followed by its length, and is
// skipped.
inline constexpr uint8_t kFirstLaterType = 0x40;

// What a receiver says of a rail, beside which packets came. The counts are of all time.
struct Feedback {
  friend bool operator==(const Feedback&, const Feedback&) = default;

  uint64_t rebuilt = 0;  // Packets that acks have named, though they were only rebuilt from others.
  uint64_t capable = 0;  // Packets that arrived ECN-capable,
  uint64_t marked = 0;   // and those of them that a switch had marked.
  uint64_t window = 0;   // The sender's share of the receive buffer, in bytes; 0 for all of it.
};

// Which packets have arrived, from the largest number downwards.
struct AckFrame {
  static constexpr size_t kMaxRuns = 255;

  struct Run {
    uint32_t missing;  // Packets skipped since the run before; 0 in the first.
    uint32_t arrived;
  };

  // `unwrapped_largest` is what `largest` stands for.
  bool Names(PacketNumber number, PacketNumber unwrapped_largest) const;

  PacketNumber::Wire largest = 0;
  Duration delay{};  // How long `largest` was at the receiver before this ack left.
  std::span<const Run> runs;
  Feedback feedback;
};

// `ranges` ascend, and number from 1 to kMaxRuns.
size_t AckSize(std::span<const Range<PacketNumber>> ranges, Duration delay,
               const Feedback& feedback = {});
void WriteAck(Writer& writer, std::span<const Range<PacketNumber>> ranges, Duration delay,
              const Feedback& feedback = {});

// Asks for an ack. It says where the sender is, so that an endpoint that has forgotten the
// connection can answer with a reset even if its transport cannot tell where datagrams come from.
struct PingFrame {
  Locator locator;
};

void WritePing(Writer& writer, const Locator& locator);

// The sender's interfaces have changed since the handshake. A higher version replaces a lower.
struct NoticeFrame {
  friend bool operator==(const NoticeFrame&, const NoticeFrame&) = default;

  uint32_t version = 0;
  uint32_t max_datagram = 0;
  std::vector<Locator> locators;  // One that is empty has been withdrawn.
};

void WriteNotice(Writer& writer, const NoticeFrame& notice);

// Keeps a flow in the memory of firewalls and NAT. It is not acked, and is no sign of life.
struct KeepAliveFrame {
  Duration interval{};  // The sender asks for no more than one in this time.
};

void WriteKeepAlive(Writer& writer, const KeepAliveFrame& keep_alive);

// Shows the peer one of the sender's further ports, by leaving from it. Outlet 0 asks to be shown
// all of the peer's. It is not acked.
struct OutletFrame {
  uint8_t outlet = 0;
};

void WriteOutlet(Writer& writer, const OutletFrame& frame);

// Fills the rest of the packet, to find out whether one of its size passes. Readers skip it.
void WritePadding(Writer& writer);

struct MessageHeader {
  bool is_rma() const { return rma.verb != Rma::Verb::kNone; }
  friend bool operator==(const MessageHeader&, const MessageHeader&) = default;

  Tag tag = 0;
  uint64_t size = 0;
  uint64_t immediate = 0;
  Rma rma;
  Context context = 0;
  MessageNumber::Wire sequence = 0;
  bool has_immediate : 1 = false;
  bool wants_match : 1 = false;  // Answer with kMatched when a receive takes it.
  bool rendezvous : 1 = false;   // The payload stays at the sender until a kClearToSend.
};

// A message's header with all, part or none of its payload. With none, it is the request to send of
// a rendezvous. Each fragment repeats the header, so whichever arrives first can be matched, and
// none waits for another.
struct MessageFrame {
  bool is_fragment() const { return !header.rendezvous && payload.size() < header.size; }

  OperationNumber::Wire operation = 0;
  MessageHeader header;
  uint64_t offset = 0;
  Bytes payload;
};

// The sizes do not count the payload. That of a whole message, not one-sided, is at most this.
inline constexpr size_t kMaxMessageHeader = 40;
size_t WholeMessageSize(const MessageHeader& header);
size_t MessageFragmentSize(const MessageHeader& header);
void WriteWholeMessage(Writer& writer, OperationNumber operation, const MessageHeader& header);
void WriteMessageFragment(Writer& writer, OperationNumber operation, const MessageHeader& header,
                          Range<uint64_t> bytes);

// Of a frame that WriteWholeMessage() wrote. The payload need not follow.
MessageHeader HeaderOf(Bytes frame);

// Part of the payload of a rendezvous. The request to send may be arbitrarily old by then, so its
// number travels in full.
struct DataFrame {
  static constexpr size_t kSize = 17;
  static constexpr size_t kOffsetWidth = 6;

  OperationNumber operation;
  uint64_t offset = 0;
  Bytes payload;
};

void WriteData(Writer& frames, OperationNumber operation, Range<uint64_t> bytes);

// The XOR of the fragments that hold `covered` bytes of an eager message, from `offset`. Each of
// them but the last is as long as the parity. From it and the others, any one can be rebuilt. They
// were the packets just before this one.
struct ParityFrame {
  static constexpr size_t kSize = 12;

  uint64_t fragments() const { return (covered + parity.size() - 1) / parity.size(); }

  OperationNumber::Wire operation = 0;
  uint64_t offset = 0;
  uint64_t covered = 0;
  Bytes parity;
};

void WriteParity(Writer& writer, OperationNumber operation, Range<uint64_t> covered, size_t size);

// Within a host, in place of data: the receiver may copy these bytes of a rendezvous from the
// sender's memory. They are right only if the sender's lease is still this one afterwards.
struct OfferFrame {
  static constexpr size_t kSize = 35;

  friend bool operator==(const OfferFrame&, const OfferFrame&) = default;

  OperationNumber operation;
  uint64_t offset = 0;
  uint32_t size = 0;
  uint64_t address = 0;
  uint64_t lease = 0;
};

void WriteOffer(Writer& writer, const OfferFrame& offer);

// Answers the oldest offer that has had no answer.
struct OfferReplyFrame {
  static constexpr size_t kSize = 2;

  enum class Verdict : uint8_t {
    kTaken = 0,
    kSendIt = 1,   // As data frames.
    kSendAll = 2,  // The same, and offer no more: the system does not let the receiver read.
  };

  Verdict verdict = Verdict::kTaken;
};

void WriteOfferReply(Writer& writer, const OfferReplyFrame& reply);

// A small instruction that, like a message, takes effect exactly once. One of a type that only a
// later release knows is acked, and has no effect.
struct Control {
  enum class Type : uint8_t {
    kClearToSend = 1,   // Send the first `amount` bytes of the rendezvous `subject`.
    kMatched = 2,       // A receive has taken `subject`.
    kDeclined = 3,      // No receive will ever take `subject`.
    kWithdrawn = 4,     // The bytes asked for of `subject` will not come.
    kGrantBytes = 5,    // You may send `amount` more bytes of payload unasked.
    kGrantHeaders = 6,  // You may send `amount` more messages.
    kRecall = 7,        // Give back the byte credit that you hold.
    kYield = 8,         // I give back `amount` bytes of credit.
    kClose = 9,  // All that I sent has been acked. Reset the connection when all of yours has.
  };

  friend bool operator==(const Control&, const Control&) = default;

  Type type = Type::kClose;
  OperationNumber subject{0};
  uint64_t amount = 0;
};

struct ControlFrame {
  OperationNumber::Wire operation = 0;
  Control control;
};

size_t ControlSize(const Control& control);
void WriteControl(Writer& writer, OperationNumber operation, const Control& control);

using Frame = std::variant<AckFrame, PingFrame, MessageFrame, DataFrame, ControlFrame, OfferFrame,
                           OfferReplyFrame, ParityFrame, NoticeFrame, KeepAliveFrame, OutletFrame>;

// Yields the frames of one packet. A frame points into the packet and into the reader.
class FrameReader {
 public:
  explicit FrameReader(Bytes frames) : reader_(frames) {}

  // Nothing at the end, or at a malformed frame; ok() then tells which.
  std::optional<Frame> Next();
  bool ok() const { return reader_.ok(); }

  // The same, without a copy: calls `visit` with the next frame. False if there is none.
  template <typename Visit>
  bool VisitNext(Visit visit) {
    const auto show = [&](const auto& frame) {
      if (ok()) visit(frame);
      return ok();
    };
    switch (const uint8_t type = NextType()) {
      case kPaddingType:
        reader_.Skip();
        return false;
      case kAckType:
      case kAckWithFeedbackType:
        return show(ReadAck(type));
      case kPingType:
        return show(ReadPing());
      case kNoticeType:
        return show(ReadNotice());
      case kKeepAliveType:
        return show(ReadKeepAlive());
      case kOutletType:
        return show(OutletFrame{reader_.Get<uint8_t>()});
      case kDataType:
        return show(ReadData());
      case kControlType:
        return show(ReadControl());
      case kParityType:
        return show(ReadParity());
      case kOfferType:
        return show(ReadOffer());
      case kOfferReplyType:
        return show(ReadOfferReply());
      default:
        return show(ReadMessage(type));
    }
  }

 private:
  uint8_t NextType() {
    while (!reader_.empty()) {
      if (const auto type = reader_.Get<uint8_t>(); type < kFirstLaterType) return type;
      reader_.GetBytes(reader_.GetVarint());
    }
    return kPaddingType;
  }
  PingFrame ReadPing();
  NoticeFrame ReadNotice();
  KeepAliveFrame ReadKeepAlive();
  AckFrame ReadAck(uint8_t type);
  MessageFrame ReadMessage(uint8_t type);
  DataFrame ReadData();
  ControlFrame ReadControl();
  ParityFrame ReadParity();
  OfferFrame ReadOffer();
  OfferReplyFrame ReadOfferReply();

  Reader reader_;
  std::array<AckFrame::Run, AckFrame::kMaxRuns> runs_;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_FRAMES_H_
