#include "reliability/session.h"

#include <algorithm>
#include <optional>
#include <type_traits>
#include <variant>

#include "reliability/packetizer.h"

namespace holdfast {

bool Session::Receive(const wire::Packet& packet, Time arrived, Time now, Recipient& recipient) {
  if (packet.header.rail != wire::RailIndex{}) return false;
  const SequenceTracker& tracker = rail_.acks().tracker();
  const PacketNumber number = tracker.expected().Unwrap(packet.header.number);
  if (tracker.Classify(number) != SequenceTracker::Arrival::kNew) {
    ++counters_.duplicates;
    return true;
  }

  using Urgency = AckScheduler::Urgency;
  Urgency urgency = Urgency::kNone;
  FrameFate worst = FrameFate::kKept;
  wire::FrameReader frames(packet.frames);
  while (const std::optional<wire::Frame> frame = frames.Next()) {
    worst = std::max(worst, Route(*frame, arrived, now, recipient));
    if (worst == FrameFate::kViolation) return false;
    if (!std::holds_alternative<wire::AckFrame>(*frame)) {
      urgency = packet.header.prompt ? Urgency::kPrompt : Urgency::kSoon;
    }
  }
  if (!frames.ok()) return false;
  if (worst == FrameFate::kDuplicate) ++counters_.duplicates;
  if (worst != FrameFate::kDeferred) rail_.acks().Record(number, urgency, arrived);
  return true;
}

FrameFate Session::Route(const wire::Frame& frame, Time arrived, Time now, Recipient& recipient) {
  return std::visit(
      [&]<typename Kind>(const Kind& specific) {
        if constexpr (std::is_same_v<Kind, wire::AckFrame>) {
          return rail_.OnAck(specific, arrived, now) ? FrameFate::kKept : FrameFate::kViolation;
        } else if constexpr (std::is_same_v<Kind, wire::PingFrame>) {
          return FrameFate::kKept;
        } else {
          return reassembler_.Accept(specific, recipient);
        }
      },
      frame);
}

void Session::Transmit(Time now, const Locator& local, Outbox& outbox) {
  rail_.OnTime(now);
  Packetizer(outgoing_, queue_, rail_, outbox, counters_, now).Run(local);
}

Time Session::deadline() const {
  return std::min(rail_.deadline(), rail_.SendTime(queue_.next_kind()));
}

}  // namespace holdfast
