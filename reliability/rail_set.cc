#include "reliability/rail_set.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/subnet.h"
#include "reliability/pairing.h"

namespace holdfast {

RailSet::RailSet(Ends ends, wire::RailId first, ResendBackoff& backoff, Counters& counters)
    : ends_(std::move(ends)),
      backoff_(backoff),
      counters_(counters),
      scheduler_(rails_, Add(first)) {
  scheduler_.primary().state.Admit(Time());
  Pair();
}

size_t RailSet::LimitOf(wire::RailId id) const {
  const OwnInterface& interface = ends_.interfaces[id.from];
  return IsLocal(interface.locator)
             ? interface.max_datagram
             : std::clamp(ends_.peer_datagram, Transport::kMinDatagram, interface.max_datagram);
}

TrackedRail& RailSet::Add(wire::RailId id) {
  const OwnInterface& interface = ends_.interfaces[id.from];
  const size_t limit = LimitOf(id);
  const std::vector<Pairing> pairings = PairInterfaces(ends_.interfaces.all(), ends_.remotes);
  const auto pairing = std::ranges::find(pairings, id, &Pairing::id);
  const Pairing::Rank rank = pairing != pairings.end() ? pairing->rank : Pairing::Rank::kLastResort;
  const Rail::Setup setup{id,
                          ends_.remotes[id.to],
                          interface.usual_datagram != 0 ? interface.usual_datagram : limit,
                          limit,
                          IsLocal(interface.locator) ? interface.receive_buffer : ends_.peer_buffer,
                          SourcePortsFor(interface, rank),
                          IsRouted(interface, ends_.remotes[id.to]),
                          ends_.epoch};
  TrackedRail& rail =
      *rails_.emplace_back(std::make_unique<TrackedRail>(setup, backoff_, counters_));
  rail.rank = rank;
  return rail;
}

void RailSet::Pair() {
  changes_seen_ = ends_.interfaces.changes();
  has_unmade_ = false;
  for (const auto& rail : rails_) {
    rail->rank = Pairing::Rank::kLastResort;
    rail->mtu().SetLimit(LimitOf(rail->id()));
  }
  for (const Pairing& pairing : PairInterfaces(ends_.interfaces.all(), ends_.remotes)) {
    const bool made = std::ranges::count(rails_, pairing.id, &Rail::id) > 0;
    if (made || pairing.rank <= widest_) {
      Find(pairing.id)->rank = pairing.rank;
    } else {
      has_unmade_ = true;
    }
  }
}

void RailSet::Widen(Pairing::Rank rank) {
  if (rank <= widest_) return;
  widest_ = rank;
  Pair();
}

void RailSet::OnNotice(const wire::NoticeFrame& notice) {
  const size_t places = std::max(ends_.remotes.size(), notice.locators.size());
  ends_.remotes = notice.locators;
  ends_.remotes.resize(places);
  ends_.peer_datagram = notice.max_datagram;
  Pair();
}

TrackedRail* RailSet::Find(wire::RailId id) {
  for (const auto& rail : rails_) {
    if (rail->id() == id) return rail.get();
  }
  const bool possible = id.from < ends_.interfaces.size() && id.to < ends_.remotes.size() &&
                        ends_.interfaces[id.from].locator.kind() == ends_.remotes[id.to].kind();
  return possible ? &Add(id) : nullptr;
}

bool RailSet::EverWorked(wire::RailId id) const {
  return std::ranges::any_of(
      rails_, [&](const auto& rail) { return rail->id() == id && rail->state.ever_worked(); });
}

bool RailSet::awaiting_acks() const { return std::ranges::any_of(rails_, &Rail::awaiting_acks); }

void RailSet::OnTime(Time now, uint64_t backlog, RailObserver observer) {
  if (changes_seen_ != ends_.interfaces.changes()) Pair();
  for (const auto& rail : rails_) {
    rail->OnTime(now);
    if (!rail->mtu().TakeNews()) continue;
    ++rail->meter().counters().mtu_changes;
    observer({RailEvent::Kind::kResized, rail->id().from, rail->remote(), rail->mtu().size()});
  }
  if (rails_.size() == 1 && !has_unmade_) return;

  const TrackedRail& primary = scheduler_.primary();
  if (health_.RestBesideSharedMemory(primary, now)) return;
  if (has_unmade_) Widen(health_.RankNeeded(primary, now));
  health_.Judge(primary, /*has_data=*/backlog > 0, now, observer);
  scheduler_.Schedule(backlog, now);
}

void RailSet::OnRejected(const Route& route, Time now) {
  // Its source may be unknown, or an alternate port. Only the interface that it came to is certain.
  TrackedRail* likeliest = nullptr;
  for (const auto& rail : rails_) {
    if (rail->id().from == route.interface &&
        (likeliest == nullptr || rail->remote() == route.remote))
      likeliest = rail.get();
  }
  if (likeliest != nullptr) likeliest->meter().OnRejected(now);
}

std::vector<LinkStatistics> RailSet::Statistics(Time now) const {
  std::vector<LinkStatistics> links;
  for (const auto& rail : rails_) {
    RailMeter meter = rail->meter();
    // That it never worked is no fault.
    if (rail->last_resort() && !rail->state.ever_worked() && meter.counters().received == 0)
      continue;
    meter.OnStallEnded(rail->stalled_since(), now);
    LinkStatistics& link = links.emplace_back(meter.Read(now));
    link.interface = rail->id().from;
    link.peer_interface = rail->id().to;
    link.state = rail->stalled_since() != kNever ? LinkState::kStalled : rail->state.state();
    link.round_trip = rail->round_trip().smoothed();
    link.datagram_size = rail->mtu().size();
    link.stalled_since = rail->stalled_since();
    if (rail->spray() != nullptr) link.paths = rail->spray()->Statistics();
    link.routed = rail->routed();
    if (rail->sampler() != nullptr) link.samples = rail->sampler()->Statistics();
  }
  return links;
}

}  // namespace holdfast
