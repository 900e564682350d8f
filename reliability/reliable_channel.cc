#include "reliability/reliable_channel.h"

#include <algorithm>
#include <optional>
#include <type_traits>
#include <variant>

#include "reliability/packetizer.h"

namespace holdfast {

Channel::Received ReliableChannel::Receive(const wire::Packet& packet, const Route& from,
                                           Time arrived, Time now) {
  TrackedRail* rail = rails_.Find(packet.header.rail.Reversed());
  if (rail == nullptr) return Received::kViolation;
  const PacketNumber number = rail->acks().tracker().expected().Unwrap(packet.header.number);
  const bool newest = number >= rail->first_unheard;
  if (newest) {
    rail->first_unheard = number + 1;
    rails_.OnHeard();
  }
  if (!Deliver(packet, number, *rail, from, arrived, now)) return Received::kViolation;
  return newest ? Received::kNewest : Received::kOlder;
}

bool ReliableChannel::ReceiveRun(const wire::FragmentRun& run, const Route& from, Time arrived,
                                 Time now) {
  const wire::PacketHeader& header = run.front().header;
  TrackedRail* rail = rails_.Find(header.rail.Reversed());
  if (rail == nullptr) return false;
  const PacketNumber first = rail->acks().tracker().expected().Unwrap(header.number);
  if (first < rail->first_unheard || !reassembler().Accept(run)) return false;

  const Range<PacketNumber> numbers{first, first + run.count()};
  rail->first_unheard = numbers.end;
  rails_.OnHeard();
  rail->meter().OnArrival(numbers, run.packet_size(), arrived);
  using Urgency = AckScheduler::Urgency;
  rail->acks().Record(numbers, header.prompt ? Urgency::kPrompt : Urgency::kSoon, arrived, now);
  rail->OnAckElicited(header, from.remote, /*ping=*/false);
  rails_.OnPeerData(*rail);
  return true;
}

bool ReliableChannel::Deliver(const wire::Packet& packet, PacketNumber number, TrackedRail& rail,
                              const Route& from, Time arrived, Time now) {
  const auto count_duplicate = [&] {
    ++counters_.duplicates;
    ++rail.meter().counters().duplicates;
  };
  if (rail.acks().tracker().Classify(number) != SequenceTracker::Arrival::kNew) {
    count_duplicate();
    return true;
  }
  rail.meter().OnArrival({number, number + 1}, packet.size(), arrived);

  bool ping = false;
  bool data = false;
  uint64_t covered = 1;  // If it is redundant: how many packets before it it stands in for.

  const auto deliver = [&]<typename Kind>(const Kind& frame) {
    if constexpr (std::is_same_v<Kind, wire::AckFrame>) {
      return rail.OnAck(frame, from.source_port, arrived, now) ? FrameFate::kKept
                                                               : FrameFate::kViolation;
    } else if constexpr (std::is_same_v<Kind, wire::PingFrame>) {
      ping = true;
      return FrameFate::kKept;
    } else if constexpr (std::is_same_v<Kind, wire::OfferFrame> ||
                         std::is_same_v<Kind, wire::OfferReplyFrame>) {
      return FrameFate::kViolation;
    } else {
      if constexpr (std::is_same_v<Kind, wire::ParityFrame>) covered = frame.fragments();
      data = true;

      return reassembler().Accept(frame);
    }
  };
  FrameFate worst = FrameFate::kKept;
  wire::FrameReader frames(packet.frames);
  while (frames.VisitNext([&](const auto& frame) { worst = std::max(worst, deliver(frame)); })) {
    if (worst == FrameFate::kViolation) return false;
  }
  if (!frames.ok()) return false;
  if (!packet.header.redundant && worst == FrameFate::kDuplicate) count_duplicate();
  if (worst == FrameFate::kDeferred) return true;

  using Urgency = AckScheduler::Urgency;
  const Urgency asked = packet.header.prompt ? Urgency::kPrompt : Urgency::kSoon;
  rail.acks().Record(number, ping || data ? asked : Urgency::kNone, arrived, now);
  if (packet.header.redundant && data && worst == FrameFate::kKept)
    counters_.rebuilt += rail.acks().RecordRebuilt({number - covered, number});
  if (ping || data) rail.OnAckElicited(packet.header, from.remote, ping);
  if (data && !ping) rails_.OnPeerData(rail);
  return true;
}

bool ReliableChannel::Transmit(Time now, RailObserver observer) {
  rails_.OnTime(now, queue().backlog(), observer);
  if (queue().idle()) backoff_.OnIdle();
  backoff_.OnTime(now);
  rails_.ForEachShare([&](Rail& rail, uint64_t backlog_threshold) {
    if (queue().backlog() <= backlog_threshold && rail.deadline() > now) return;
    const uint8_t interface = rail.id().from;
    Packetizer(outgoing_, rail.local() ? nullptr : cipher_, queue(), rail, outboxes_[interface],
               counters_, now)
        .Run(interfaces_[interface].locator, backlog_threshold);
  });
  return false;
}

Time ReliableChannel::deadline() const {
  Time deadline = queue().backlog() == 0 ? rails_.CopyTime() : kNever;
  deadline = std::min(deadline, backoff_.deadline());
  rails_.ForEachShare([&](const Rail& rail, uint64_t backlog_threshold) {
    deadline = std::min(deadline, rail.deadline());
    if (queue().backlog() > backlog_threshold)
      deadline = std::min(deadline, rail.SendTime(queue().next_kind()));
  });
  return deadline;
}

}  // namespace holdfast
