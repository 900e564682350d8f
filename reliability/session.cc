#include "reliability/session.h"

#include <algorithm>
#include <optional>
#include <type_traits>
#include <variant>

#include "reliability/packetizer.h"

namespace holdfast {

bool Session::Receive(const wire::Packet& packet, const Route& from, Time arrived, Time now,
                      Recipient& recipient) {
  Rail* rail = rails_.Find(packet.header.rail.Reversed());
  if (rail == nullptr) return false;
  rails_.OnHeard();
  const auto count_duplicate = [&] {
    ++counters_.duplicates;
    ++rail->meter().counters().duplicates;
  };
  const SequenceTracker& tracker = rail->acks().tracker();
  const PacketNumber number = tracker.expected().Unwrap(packet.header.number);
  if (tracker.Classify(number) != SequenceTracker::Arrival::kNew) {
    count_duplicate();
    return true;
  }
  rail->meter().OnArrival(number, packet.frames.size() + wire::kPacketOverhead, arrived);

  bool ping = false;
  bool data = false;

  const auto deliver = [&]<typename Kind>(const Kind& frame) {
    if constexpr (std::is_same_v<Kind, wire::AckFrame>) {
      return rail->OnAck(frame, from.outlet, arrived, now) ? FrameFate::kKept
                                                           : FrameFate::kViolation;
    } else if constexpr (std::is_same_v<Kind, wire::PingFrame>) {
      ping = true;
      return FrameFate::kKept;
    } else {
      data = true;

      return reassembler_.Accept(frame, recipient);
    }
  };
  FrameFate worst = FrameFate::kKept;
  wire::FrameReader frames(packet.frames);
  while (frames.VisitNext([&](const auto& frame) { worst = std::max(worst, deliver(frame)); })) {
    if (worst == FrameFate::kViolation) return false;
  }
  if (!frames.ok()) return false;
  if (worst == FrameFate::kDuplicate) count_duplicate();
  if (worst == FrameFate::kDeferred) return true;

  using Urgency = AckScheduler::Urgency;
  const Urgency asked = packet.header.prompt ? Urgency::kPrompt : Urgency::kSoon;
  rail->acks().Record(number, ping || data ? asked : Urgency::kNone, arrived, now);
  if (ping || data) rail->OnAckElicited(packet.header, from.remote, ping);
  if (data && !ping) rails_.Follow(*rail);
  return true;
}

void Session::Transmit(Time now, Outboxes& outboxes, RailObserver observer) {
  rails_.OnTime(now, queue_.backlog(), observer);
  if (queue_.idle()) backoff_.OnIdle();
  backoff_.OnTime(now);
  rails_.ForEachShare([&](Rail& rail, uint64_t leave) {
    if (queue_.backlog() <= leave && rail.deadline() > now) return;
    const uint8_t port = rail.id().from;
    Packetizer(outgoing_, queue_, rail, outboxes[port], counters_, now)
        .Run(ports_[port].locator, leave);
  });
}

Time Session::deadline() const {
  Time deadline = queue_.backlog() == 0 ? rails_.CopyTime() : kNever;
  deadline = std::min(deadline, backoff_.deadline());
  rails_.ForEachShare([&](const Rail& rail, uint64_t leave) {
    deadline = std::min(deadline, rail.deadline());
    if (queue_.backlog() > leave) deadline = std::min(deadline, rail.SendTime(queue_.next_kind()));
  });
  return deadline;
}

}  // namespace holdfast
