#include "reliability/loopback.h"

#include <algorithm>
#include <array>

#include "base/check.h"

namespace holdfast {
namespace {

constexpr size_t kPiece = 16 << 10;
static_assert(kPiece >= SendQueue::kMaxWholePayload);

}  // namespace

bool LoopBack(SendQueue& queue, Reassembler& reassembler, Recipient& recipient) {
  std::array<std::byte, kPiece> scratch;
  const auto read = [&](Outgoing& message, Range<uint64_t> range) {
    const std::span<std::byte> bytes(scratch.data(), range.size());
    message.payload.CopyOut(range.begin, bytes);
    return bytes;
  };
  const auto deliver = [&](const Cargo& cargo, const auto& frame) {
    queue.Advance(cargo.range.end, cargo.range.size());
    Check(reassembler.Accept(frame, recipient) <= FrameFate::kDuplicate,
          "an endpoint accepts its own frames");
    queue.OnAcked(cargo);
  };

  bool any = false;
  for (SendQueue::Work work; (work = queue.Peek()).cargo.kind != Cargo::Kind::kNone; any = true) {
    Cargo& cargo = work.cargo;
    Range<uint64_t>& range = cargo.range;
    range.end = std::min(range.end, range.begin + (cargo.is_bytes() ? kPiece : 1));
    if (cargo.kind == Cargo::Kind::kBulk) {
      deliver(cargo, wire::DataFrame{cargo.operation, range.begin, read(*work.message, range)});
    } else if (cargo.kind == Cargo::Kind::kShort) {
      deliver(cargo, wire::MessageFrame{cargo.operation.wire(), work.message->header, range.begin,
                                        read(*work.message, range)});
    } else if (const OperationNumber number(range.begin);
               Outgoing* message = queue.Find(number)->message) {
      const wire::MessageHeader& header = message->header;
      deliver(cargo, wire::MessageFrame{number.wire(), header, 0,
                                        read(*message, {0, header.announced ? 0 : header.size})});
    } else {
      deliver(cargo, wire::ControlFrame{number.wire(), queue.Find(number)->control});
    }
  }
  return any;
}

}  // namespace holdfast
