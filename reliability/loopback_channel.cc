#include "reliability/loopback_channel.h"

#include <algorithm>
#include <array>

#include "base/check.h"

namespace holdfast {
namespace {

constexpr size_t kPiece = 16 << 10;
static_assert(kPiece >= SendQueue::kMaxWholePayload);

}  // namespace

bool LoopbackChannel::Transmit(Time /*now*/, RailObserver /*observer*/) {
  SendQueue& queue = this->queue();
  std::array<std::byte, kPiece> scratch;
  const auto read = [&](Outgoing& message, Range<uint64_t> range) {
    const std::span<std::byte> bytes(scratch.data(), range.size());
    message.payload.CopyOut(range.begin, bytes);
    return bytes;
  };
  const auto deliver = [&](const SentRange& sent_range, const auto& frame,
                           FrameFate worst = FrameFate::kDuplicate) {
    queue.Advance(sent_range.range.end, sent_range.range.size());
    Check(reassembler().Accept(frame) <= worst, "an endpoint accepts its own frames");
    queue.OnAcked(sent_range);
  };

  bool any = false;
  for (SendQueue::Work work; (work = queue.Peek()).sent_range.kind != SentRange::Kind::kNone;
       any = true) {
    SentRange& sent_range = work.sent_range;
    Range<uint64_t>& range = sent_range.range;
    range.end = std::min(range.end, range.begin + (sent_range.is_bytes() ? kPiece : 1));
    if (sent_range.kind == SentRange::Kind::kBulk) {
      deliver(sent_range,
              wire::DataFrame{sent_range.operation, range.begin, read(*work.message, range)});
    } else if (sent_range.kind == SentRange::Kind::kEager) {
      deliver(sent_range, wire::MessageFrame{sent_range.operation.wire(), work.message->header,
                                             range.begin, read(*work.message, range)});
    } else if (const OperationNumber number(range.begin);
               Outgoing* message = queue.Find(number)->message) {
      const wire::MessageHeader& header = message->header;
      deliver(sent_range,
              wire::MessageFrame{number.wire(), header, 0,
                                 read(*message, {0, header.rendezvous ? 0 : header.size})});
    } else {
      // A close is always deferred, and needs no repeat here.
      deliver(sent_range, wire::ControlFrame{number.wire(), queue.Find(number)->control},
              FrameFate::kDeferred);
    }
  }
  return any;
}

}  // namespace holdfast
