#include "reliability/rail_set.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/deadline.h"
#include "reliability/pairing.h"

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// A stalled rail gets no data from the first moment. It is left, and that is logged, only once
// chance is no longer a likely cause.
constexpr Duration kLeaveAfter = 50ms;
constexpr int kProbesToLeave = 10;
constexpr Duration kTrySparesAfter = 20ms;

// Differences below these are noise.
constexpr Duration kLeadMargin = 20us;
constexpr Duration kShareMargin = 100us;
constexpr Duration kTurnMargin = 300us;  // Sending one batch can take this long.
constexpr double kLossMargin = 0.02;

// Below this backlog the lead stays put, so that acks can ride on replies.
constexpr uint64_t kBulkBacklog = 16 << 10;
constexpr uint64_t kTurnBytes = 256 << 10;
// A slow rail that stands by is given a fresh chance after this many checks. Each costs a little.
constexpr unsigned kChecksBetweenChances = 8;

// What a packet can expect, with the wait for its resends.
Duration DelayOf(const Rail& rail) {
  const double resends = rail.loss() / std::max(1 - rail.loss(), 0.05);
  return rail.round_trip().smoothed() +
         std::chrono::duration_cast<Duration>(resends * rail.round_trip().timeout());
}

bool Slower(const Rail& rail, const Rail& than, Duration margin) {
  return DelayOf(rail) > DelayOf(than) * 3 / 2 + margin;
}

bool Lossier(const Rail& rail, const Rail& than) {
  return rail.loss() > 2 * than.loss() + kLossMargin;
}

bool Worse(const Rail& rail, const Rail& than, Duration margin) {
  if (rail.local() || than.local()) return than.local();
  return Slower(rail, than, margin) || (Lossier(rail, than) && !Slower(than, rail, margin));
}

void Tell(RailObserver observer, RailEvent::Kind kind, Rail& rail) {
  if (kind == RailEvent::Kind::kReturned) ++rail.meter().counters().returned;
  if (kind == RailEvent::Kind::kResized) ++rail.meter().counters().mtu_changes;
  observer({kind, rail.id().from, rail.remote(), rail.mtu().size()});
}

}  // namespace

RailSet::RailSet(const Ends& ends, wire::RailId first, ResendBackoff& backoff, Counters& counters)
    : ends_(ends), backoff_(backoff), counters_(counters), leader_(&Add(first)) {
  leader_->standing.Admit(Time());
  for (const Pairing& pairing : PairPorts(ends.ports, ends.remotes)) {
    if (!pairing.spare) static_cast<Member*>(Find(pairing.id))->spare = false;
    has_spares_ = has_spares_ || pairing.spare;
  }
}

RailSet::Member& RailSet::Add(wire::RailId id) {
  const Transport::Properties& port = ends_.ports[id.from];
  const bool local = IsLocal(port.locator);
  const size_t limit =
      local ? port.max_datagram
            : std::clamp(ends_.peer_datagram, Transport::kMinDatagram, port.max_datagram);
  const Rail::Path path{id,
                        ends_.remotes[id.to],
                        port.usual_datagram != 0 ? port.usual_datagram : limit,
                        limit,
                        local ? port.receive_buffer : ends_.peer_buffer,
                        port.outlets};
  return *members_.emplace_back(std::make_unique<Member>(path, backoff_, counters_));
}

Rail* RailSet::Find(wire::RailId id) {
  for (const auto& member : members_) {
    if (member->id() == id) return member.get();
  }
  const bool possible = id.from < ends_.ports.size() && id.to < ends_.remotes.size() &&
                        ends_.ports[id.from].locator.kind() == ends_.remotes[id.to].kind();
  return possible ? &Add(id) : nullptr;
}

bool RailSet::EverWorked(wire::RailId id) const {
  return std::any_of(members_.begin(), members_.end(), [&](const auto& member) {
    return member->id() == id && member->standing.ever_worked();
  });
}

void RailSet::Follow(Rail& rail) {
  auto& member = static_cast<Member&>(rail);
  // The peer has found that it works, and our next probe may be a long way off.
  if (member.stalled_since() != kNever &&
      std::exchange(member.hastened_stall, member.stalled_since()) != member.stalled_since())
    member.ProbeAfresh();
  if (&member != leader_ && member.flowing() && !Worse(member, *leader_, kLeadMargin))
    leader_ = &member;
}

void RailSet::OnTime(Time now, uint64_t backlog, RailObserver observer) {
  for (const auto& member : members_) {
    member->OnTime(now);
    if (member->mtu().TakeNews()) Tell(observer, RailEvent::Kind::kResized, *member);
  }
  if (members_.size() == 1 && !has_spares_) return;
  const bool spares_needed =
      now >= After(leader_->stalled_since(), kTrySparesAfter) || leader_->dark();
  // A short silence in shared memory is a peer that is waiting for its core.
  if (leader_->local() && !spares_needed && RestOthers()) return;

  Time last_proof;
  bool any_flowing = false;
  bool stalled_one_probes = false;
  bool data_is_stranded = false;
  for (const auto& member : members_) {
    if (member->flowing()) last_proof = std::max(last_proof, member->last_proof());
    any_flowing = any_flowing || member->flowing();
    if (member->flowing() || !member->probe_due()) continue;
    stalled_one_probes = true;
    data_is_stranded = data_is_stranded || member->OldestUncopied() != kNever;
  }
  if (!any_flowing && spares_needed && std::exchange(has_spares_, false)) {
    for (const Pairing& pairing : PairPorts(ends_.ports, ends_.remotes)) Find(pairing.id);
  }
  for (const auto& member : members_) {
    if (!any_flowing || member->flowing()) member->alone_since = kNever;
    if (!member->standing.in_use()) {
      if (!any_flowing && stalled_one_probes) member->RequestScout();
      Scout(*member, /*active=*/backlog > 0, /*desperate=*/!any_flowing, now, observer);
    } else if (!member->flowing()) {
      // A dark one that does not lead gets no data, so only scouts can show its repair.
      if (any_flowing || (member->dark() && member.get() != leader_))
        Judge(*member, last_proof, now, observer);
    } else if (stalled_one_probes && (data_is_stranded || member.get() == leader_)) {
      // One answer shows that the fault is the rail's and not the peer's. If all rails asked each
      // time, bursts of loss would stall them in turn, and they would keep each other probing.
      member->RequestProbe();
    } else if (backlog > 0 && member->standing.ScoutDue(now)) {
      // One that stands by must keep showing that it works, and how well.
      member->standing.OnScouted(now, 0);
      if (member.get() != leader_ && !member->awaiting_acks()) {
        member->RequestProbe();
        member->FadeLoss();
        if (++member->checks % kChecksBetweenChances == 0) member->ForgetRoundTrip();
      }
    }
  }
  ChooseLeader(backlog >= kBulkBacklog ? kTurnMargin : kLeadMargin);
  if (backlog >= kBulkBacklog) TakeTurns();

  const bool leader_idle = backlog == 0 && now >= CopyTime();
  for (const auto& member : members_) {
    if (member.get() == leader_) continue;
    if (leader_idle) {
      member->CopySentBy(now - CopyAfter());
    } else if (Lossier(*member, *leader_)) {
      member->CopySentBy(now - 2 * member->round_trip().timeout() - kShareMargin);
    }
  }
}

// For a rail in use that does not flow, and is not the last hope.
void RailSet::Judge(Member& member, Time last_proof, Time now, RailObserver observer) {
  if (!member.dark() && last_proof < member.stalled_since()) return;
  member.CopySentBy(now);
  // What it shared with the others, such as a pause of the peer's, does not count against it.
  if (member.alone_since == kNever) {
    member.alone_since = now;
    member.ProbeAfresh();
  }
  if (member.dark() || (last_proof >= member.alone_since + kLeaveAfter &&
                        member.silent_probes() >= kProbesToLeave)) {
    member.Abandon(now);
    member.standing.Leave(now);
    Tell(observer, RailEvent::Kind::kLeft, member);
  }
}

// Only an `active` session scouts, so an idle one needs no timer.
void RailSet::Scout(Member& member, bool active, bool desperate, Time now, RailObserver observer) {
  if (member.TakeScoutAnswer() && (desperate || (!member.spare && member.standing.OnAnswer()))) {
    if (member.standing.was_left()) Tell(observer, RailEvent::Kind::kReturned, member);
    member.standing.Admit(now);
    member.RequestProbe();  // For its round trip, and as proof against the others.
  } else if (active && !member.spare && member.standing.ScoutDue(now)) {
    member.standing.OnScouted(now, member.missed_scouts());
    member.RequestScout();
  }
}

void RailSet::ChooseLeader(Duration margin) {
  for (const auto& member : members_) {
    if (member.get() != leader_ && member->flowing() &&
        (!leader_->flowing() || Worse(*leader_, *member, margin))) {
      leader_ = member.get();
    }
  }
}

bool RailSet::RestOthers() {
  bool alone = true;
  for (const auto& member : members_) {
    if (member.get() == leader_ || !member->standing.in_use()) continue;
    if (leader_->flowing() && !member->awaiting_acks())
      member->standing.Rest();
    else
      alone = false;
  }
  return alone;
}

void RailSet::TakeTurns() {
  if (leader_->bytes_sent() < leader_->turn_ends) return;
  for (const auto& member : members_) {
    if (member->bytes_sent() < member->turn_ends && member->flowing() &&
        !Worse(*member, *leader_, kTurnMargin)) {
      leader_ = member.get();
      return;
    }
  }
  for (const auto& member : members_) member->turn_ends = member->bytes_sent() + kTurnBytes;
}

uint64_t RailSet::BacklogToLeave(const Member& member) const {
  if (!member.flowing() || leader_->local()) return UINT64_MAX;
  const bool leader_has_room = leader_->SendTime(Cargo::Kind::kBulk) != kNever;
  if (leader_has_room && Lossier(member, *leader_)) return UINT64_MAX;
  if (!Slower(member, *leader_, kShareMargin)) return 0;
  // What the leader delivers while one packet crosses this rail.
  return leader_->DeliveredIn(DelayOf(member));
}

Duration RailSet::CopyAfter() const { return 2 * leader_->round_trip().timeout() + kShareMargin; }

Time RailSet::CopyTime() const {
  if (members_.size() == 1 || leader_->awaiting_acks()) return kNever;
  Time oldest = kNever;
  for (const auto& member : members_) oldest = std::min(oldest, member->OldestUncopied());
  return After(oldest, CopyAfter());
}

bool RailSet::awaiting_acks() const {
  return std::any_of(members_.begin(), members_.end(),
                     [](const auto& member) { return member->awaiting_acks(); });
}

RailSet::Refused RailSet::OnRefused(const Route& route) {
  bool counts = false;
  bool all = true;
  for (const auto& member : members_) {
    if (!member->standing.in_use()) continue;
    if (member->id().from == route.port && member->remote() == route.remote) {
      counts = any_refused_ = member->refused = true;
    }
    all = all && member->refused;
  }
  return !counts ? Refused::kNone : all ? Refused::kAll : Refused::kSome;
}

void RailSet::OnRejected(const Route& route, Time now) {
  // Its source may be unknown, or another outlet's; the port that it came to is certain.
  Member* likeliest = nullptr;
  for (const auto& member : members_) {
    if (member->id().from == route.port &&
        (likeliest == nullptr || member->remote() == route.remote))
      likeliest = member.get();
  }
  if (likeliest != nullptr) likeliest->meter().OnRejected(now);
}

std::vector<LinkStatistics> RailSet::Statistics(Time now) const {
  std::vector<LinkStatistics> links;
  for (const auto& member : members_) {
    RailMeter meter = member->meter();
    meter.OnStallEnded(member->stalled_since(), now);
    LinkStatistics& link = links.emplace_back(meter.Read());
    link.interface = member->id().from;
    link.peer_interface = member->id().to;
    link.state = member->stalled_since() != kNever ? LinkState::kStalled : member->standing.state();
    link.round_trip = member->round_trip().smoothed();
    link.datagram_size = member->mtu().size();
    link.stalled_since = member->stalled_since();
  }
  return links;
}

void RailSet::OnHeard() {
  if (!std::exchange(any_refused_, false)) return;
  for (const auto& member : members_) member->refused = false;
}

}  // namespace holdfast
