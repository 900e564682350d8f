#include "reliability/path_health.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/deadline.h"

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// A stalled rail gets no data from the first moment. It is taken out of service, which is logged,
// only once chance is no longer a likely cause.
constexpr Duration kDownAfter = 50ms;
constexpr int kProbesToGoDown = 10;
// A shorter silence is usually a peer that is waiting for its core.
constexpr Duration kTrySparesAfter = 20ms;
constexpr Duration kTryLastResortsAfter = 250ms;
// A slow rail that stands by has its round trip measured afresh after this many probes.
constexpr unsigned kProbesBetweenFreshStarts = 8;

bool InTrouble(const TrackedRail& primary, Time now) {
  return now >= After(primary.stalled_since(), kTrySparesAfter) || primary.black_holed();
}

void Tell(RailObserver observer, RailEvent::Kind kind, TrackedRail& rail) {
  observer({kind, rail.id().from, rail.remote(), rail.mtu().size()});
}

// Moves the data of a stalled or black-holed rail to the others, and at length takes it out of
// service. `last_proof` is when the newest packet that another rail has had acked was sent.
void FailOver(TrackedRail& rail, Time last_proof, Time now, RailObserver observer) {
  if (!rail.black_holed() && last_proof < rail.stalled_since()) return;
  rail.CopySentBy(now);
  // Silence that it shared with the others, such as a pause of the peer's, does not count against
  // it.
  if (rail.alone_since == kNever) {
    rail.alone_since = now;
    rail.ProbeAfresh();
  }
  if (rail.black_holed() ||
      (last_proof >= rail.alone_since + kDownAfter && rail.silent_probes() >= kProbesToGoDown)) {
    rail.Abandon(now);
    rail.state.GoDown(now);
    Tell(observer, RailEvent::Kind::kDown, rail);
  }
}

// Probes a rail that is out of service. If no other works, its first answer puts it in service.
void ProbeOutOfService(TrackedRail& rail, bool has_data, bool none_flows, Time now,
                       RailObserver observer) {
  if (rail.TakePathProbeAnswer() && (none_flows || (rail.likely() && rail.state.OnAnswer()))) {
    if (rail.state.is_down()) {
      ++rail.meter().counters().returned;
      Tell(observer, RailEvent::Kind::kReturned, rail);
    }
    rail.state.Admit(now);
    rail.RequestProbe();  // For its round trip, and as proof against the others.
  } else if (has_data && rail.likely() && rail.state.ProbeDue(now)) {
    rail.state.OnProbed(now, rail.missed_path_probes());
    rail.RequestPathProbe();
  }
}

// A rail that is in service and carries nothing must keep showing that it works, and how well.
void ProbeStandby(TrackedRail& rail) {
  rail.RequestProbe();
  rail.FadeLoss();
  if (++rail.idle_probes % kProbesBetweenFreshStarts == 0) rail.ForgetRoundTrip();
}

}  // namespace

Pairing::Rank PathHealth::RankNeeded(const TrackedRail& primary, Time now) const {
  if (!InTrouble(primary, now) || std::ranges::any_of(rails_, &TrackedRail::flowing))
    return Pairing::Rank::kLikely;
  return primary.black_holed() || now >= After(primary.stalled_since(), kTryLastResortsAfter)
             ? Pairing::Rank::kLastResort
             : Pairing::Rank::kSpare;
}

bool PathHealth::RestBesideSharedMemory(const TrackedRail& primary, Time now) {
  if (!primary.local() || InTrouble(primary, now)) return false;
  bool alone = true;
  for (const auto& rail : rails_) {
    if (rail.get() == &primary || !rail->state.in_use()) continue;
    if (primary.flowing() && !rail->awaiting_acks()) {
      rail->state.Rest();
    } else {
      alone = false;
    }
  }
  return alone;
}

void PathHealth::Judge(const TrackedRail& primary, bool has_data, Time now, RailObserver observer) {
  Time last_proof;
  bool any_flows = false;
  bool stalled_one_probes = false;
  bool data_is_stranded = false;
  for (const auto& rail : rails_) {
    if (rail->flowing()) last_proof = std::max(last_proof, rail->last_proof());
    any_flows = any_flows || rail->flowing();
    if (rail->flowing() || !rail->probe_due()) continue;
    stalled_one_probes = true;
    data_is_stranded = data_is_stranded || rail->OldestUncopied() != kNever;
  }

  // One stalled rail sets the pace for the spares, or their probes would multiply with the rails.
  const auto first = std::ranges::find_if(
      rails_, [](const auto& rail) { return rail->state.in_use() && rail->awaiting_acks(); });
  const bool try_spares = !any_flows && first != rails_.end() && (*first)->probe_due();
  const Pairing::Rank needed = std::max(RankNeeded(primary, now), Pairing::Rank::kSpare);
  for (const auto& rail : rails_) {
    const bool is_primary = rail.get() == &primary;
    if (!any_flows || rail->flowing()) rail->alone_since = kNever;
    if (!rail->state.in_use()) {
      if (try_spares && rail->rank <= needed) rail->RequestPathProbe();
      ProbeOutOfService(*rail, has_data, !any_flows, now, observer);
    } else if (!rail->flowing()) {
      // A black-holed rail that is not the primary gets no data, so only path probes can show that
      // it has been repaired. Those go to rails that are out of service.
      if (any_flows || (rail->black_holed() && !is_primary))
        FailOver(*rail, last_proof, now, observer);
    } else if (rail->last_resort() && !primary.last_resort() && primary.flowing() &&
               !rail->awaiting_acks()) {
      rail->state.Rest();
    } else if (stalled_one_probes && (data_is_stranded || is_primary)) {
      // One answer shows that the fault is the rail's and not the peer's. If all rails asked each
      // time, bursts of loss would stall them in turn, and they would keep each other probing.
      rail->RequestProbe();
    } else if (has_data && rail->state.ProbeDue(now)) {
      rail->state.OnProbed(now, 0);
      if (!is_primary && !rail->awaiting_acks()) ProbeStandby(*rail);
    }
  }
}

// The peer has found that the rail works, and our own next probe may be a long way off.
void PathHealth::OnPeerData(TrackedRail& rail) {
  if (rail.stalled_since() != kNever &&
      std::exchange(rail.hastened_stall, rail.stalled_since()) != rail.stalled_since())
    rail.ProbeAfresh();
}

UnreachableOn PathHealth::OnPortUnreachable(const Route& route) {
  bool counts = false;
  bool all = true;
  for (const auto& rail : rails_) {
    if (!rail->state.in_use()) continue;
    if (rail->id().from == route.interface && rail->remote() == route.remote)
      counts = any_refused_ = rail->refused = true;
    all = all && rail->refused;
  }
  return !counts ? UnreachableOn::kNoRail
         : all   ? UnreachableOn::kAllRails
                 : UnreachableOn::kSomeRails;
}

void PathHealth::OnHeard() {
  if (!std::exchange(any_refused_, false)) return;
  for (const auto& rail : rails_) rail->refused = false;
}

}  // namespace holdfast
