#include "reliability/reliable_channel.h"

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "reliability/packetizer.h"

namespace holdfast {

ReliableChannel::ReliableChannel(Recipient& recipient, const Terms& terms, RailSet::Ends ends,
                                 Shared& shared)
    : Channel(recipient),
      outgoing_(terms.outgoing),
      cipher_(terms.cipher),
      outboxes_(shared.outboxes),
      counters_(shared.counters),
      samples_(shared.samples),
      interfaces_(shared.interfaces),
      rails_(std::move(ends), terms.first_rail, backoff_, counters_),
      whereabouts_(interfaces_, terms.told, rails_, recipient),
      sender_(shared.intake) {
  rails_.primary().source_ports().BeginAt(terms.source_port);
  if (std::ranges::any_of(interfaces_.all(), &OwnInterface::forgetful))
    keep_alive_.emplace(shared.kept_alive);
}

Channel::Received ReliableChannel::Receive(const wire::Packet& packet, const Route& from,
                                           Time arrived, Time now) {
  TrackedRail* rail = rails_.Find(packet.header.rail.Reversed());
  if (rail == nullptr) rail = LearnRail(packet);
  if (rail == nullptr)
    return packet.header.rail.to < interfaces_.size() ? Received::kOlder : Received::kViolation;
  const PacketNumber number = rail->acks().tracker().expected().Unwrap(packet.header.number);
  const bool newest = number >= rail->first_unheard;
  if (newest) {
    rail->first_unheard = number + 1;
    OnNewest(*rail, packet.header, from);
  }
  const Received received = Deliver(packet, number, *rail, from, arrived, now);
  return newest || received == Received::kViolation ? received : Received::kOlder;
}

// The peer may be using an interface that we have yet to hear of.
TrackedRail* ReliableChannel::LearnRail(const wire::Packet& packet) {
  const std::optional<wire::Frame> first = wire::FrameReader(packet.frames).Next();
  if (const auto* notice = first ? std::get_if<wire::NoticeFrame>(&*first) : nullptr)
    whereabouts_.OnNotice(*notice);
  return rails_.Find(packet.header.rail.Reversed());
}

void ReliableChannel::OnNewest(TrackedRail& rail, const wire::PacketHeader& header,
                               const Route& from) {
  rails_.OnHeard();
  if (!header.sprayed && from.remote != rail.remote() && !header.alternate_port &&
      from.interface == rail.id().from)
    whereabouts_.OnOtherSource(rail, from.remote);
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
  OnNewest(*rail, header, from);
  sender_.NoteWait(now - arrived);
  rail->meter().OnArrival(numbers, run.packet_size(), arrived, now);
  using Urgency = AckScheduler::Urgency;
  rail->acks().Record(numbers, header.prompt ? Urgency::kPrompt : Urgency::kSoon, arrived, now);
  rail->acks().Count(run.count(), from.ecn);
  rail->OnAckElicited(header, from, /*ping=*/false);
  rails_.OnPeerData(*rail);
  return true;
}

Channel::Received ReliableChannel::Deliver(const wire::Packet& packet, PacketNumber number,
                                           TrackedRail& rail, const Route& from, Time arrived,
                                           Time now) {
  const auto count_duplicate = [&] {
    ++counters_.duplicates;
    ++rail.meter().counters().duplicates;
  };
  if (rail.acks().tracker().Classify(number) != SequenceTracker::Arrival::kNew) {
    count_duplicate();
    return Received::kNewest;
  }
  sender_.NoteWait(now - arrived);
  rail.meter().OnArrival({number, number + 1}, packet.size(), arrived, now);

  bool ping = false;
  bool data = false;
  Received received = Received::kNewest;
  uint64_t covered = 1;  // If it is redundant: how many packets before it it stands in for.

  const auto deliver = [&]<typename Kind>(const Kind& frame) {
    if constexpr (std::is_same_v<Kind, wire::AckFrame>) {
      if (!rail.OnAck(frame, arrived, now)) return FrameFate::kViolation;
      if (rail.sampler() != nullptr && rail.sampler()->eager()) samples_.Hasten(counters_.sent);
      if (!packet.header.sprayed) rail.source_ports().OnAck(from.source_port, frame.delay);
      whereabouts_.OnAck(rail, frame);
      return FrameFate::kKept;
    } else if constexpr (std::is_same_v<Kind, wire::NoticeFrame>) {
      whereabouts_.OnNotice(frame);
      return FrameFate::kKept;
    } else if constexpr (std::is_same_v<Kind, wire::KeepAliveFrame>) {
      // A peer that hears nothing of us sends these too, and must not keep us waiting for ever.
      received = Received::kOlder;
      if (keep_alive_) keep_alive_->OnPeers(frame, now);
      PathHealth::OnPeerData(rail);
      return FrameFate::kKept;
    } else if constexpr (std::is_same_v<Kind, wire::OutletFrame>) {
      rail.OnOutlet(frame.outlet, from.remote);
      return FrameFate::kKept;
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
    if (worst == FrameFate::kViolation) return Received::kViolation;
  }
  if (!frames.ok()) return Received::kViolation;
  if (!packet.header.redundant && worst == FrameFate::kDuplicate) count_duplicate();
  if (worst == FrameFate::kDeferred) return received;

  using Urgency = AckScheduler::Urgency;
  const Urgency asked = packet.header.prompt ? Urgency::kPrompt : Urgency::kSoon;
  rail.acks().Record(number, ping || data ? asked : Urgency::kNone, arrived, now);
  rail.acks().Count(1, from.ecn);
  if (packet.header.redundant && data && worst == FrameFate::kKept)
    counters_.rebuilt += rail.acks().RecordRebuilt({number - covered, number});
  if (ping || data) rail.OnAckElicited(packet.header, from, ping);
  if (data && !ping) rails_.OnPeerData(rail);
  return received;
}

Packetizer ReliableChannel::PacketizerFor(Rail& rail, Time now) {
  rail.acks().Offer(
      rail.local() ? 0 : sender_.ShareOf(interfaces_[rail.id().from].receive_buffer, now));
  return {outgoing_, rail.local() ? nullptr : cipher_, queue(),
          rail,      outboxes_[rail.id().from],        counters_,
          now};
}

// Also on a rail that we have no use for, since the peer may have.
void ReliableChannel::SendKeepAlive(Time now) {
  if (!keep_alive_->OnTime(now) || rails_.primary().local()) return;
  const TrackedRails& rails = rails_.all();
  for (size_t left = rails.size(); left > 0; --left) {
    TrackedRail& rail = *rails[++kept_rail_ % rails.size()];
    if ((rail.likely() || rail.state.in_use()) && interfaces_[rail.id().from].usable)
      return PacketizerFor(rail, now).SendKeepAlive(keep_alive_->frame());
  }
}

// A rail needs them if it has many paths, or carries much less than the primary.
void ReliableChannel::SendSamples(Time now) {
  const TrackedRails& rails = rails_.all();
  uint64_t sent = 0;
  for (size_t left = rails_.primary().local() ? 0 : rails.size(); left > 0 && sent == 0; --left) {
    TrackedRail& rail = *rails[++sampled_rail_ % rails.size()];
    const bool needs = rail.routed() || 4 * rail.bytes_sent() < rails_.primary().bytes_sent();
    if (needs && rail.flowing() && rail.likely() && !rail.local() &&
        samples_.Allows(counters_.sent, rail.sampler() != nullptr && rail.sampler()->curious()))
      sent = PacketizerFor(rail, now).SendSamples(interfaces_[rail.id().from].locator);
  }
  samples_.Spend(sent, counters_.sent);
}

void ReliableChannel::OnHop(const Route& to, wire::Bytes router) {
  for (const auto& rail : rails_.all()) {
    if (rail->id().from == to.interface && rail->remote() == to.remote &&
        rail->sampler() != nullptr)
      rail->sampler()->OnHop(to.source_port, router);
  }
}

bool ReliableChannel::Transmit(Time now, RailObserver observer) {
  sender_.Expect(payloads().mean_missing(), now);
  rails_.OnTime(now, queue().backlog(), observer);
  if (queue().idle()) backoff_.OnIdle();
  backoff_.OnTime(now);
  whereabouts_.Transmit(now, [&](Rail& rail) { return PacketizerFor(rail, now); });
  rails_.ForEachShare([&](Rail& rail, uint64_t backlog_threshold) {
    if (queue().backlog() > backlog_threshold || rail.deadline() <= now)
      PacketizerFor(rail, now).Run(interfaces_[rail.id().from].locator, backlog_threshold);
  });
  if (keep_alive_ && now >= keep_alive_->deadline()) SendKeepAlive(now);
  if (samples_.due(counters_.sent)) SendSamples(now);
  return false;
}

Time ReliableChannel::deadline() const {
  Time deadline = queue().backlog() == 0 ? rails_.CopyTime() : kNever;
  deadline = std::min({deadline, backoff_.deadline(), whereabouts_.deadline(),
                       keep_alive_ ? keep_alive_->deadline() : kNever});
  rails_.ForEachShare([&](const Rail& rail, uint64_t backlog_threshold) {
    deadline = std::min(deadline, rail.deadline());
    if (queue().backlog() > backlog_threshold)
      deadline = std::min(deadline, rail.SendTime(queue().next_kind()));
  });
  return deadline;
}

}  // namespace holdfast
