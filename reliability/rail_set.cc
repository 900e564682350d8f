#include "reliability/rail_set.h"

#include <algorithm>
#include <memory>

#include "base/subnet.h"
#include "reliability/pairing.h"

namespace holdfast {

RailSet::RailSet(const Ends& ends, wire::RailId first, ResendBackoff& backoff, Counters& counters)
    : ends_(ends), backoff_(backoff), counters_(counters), scheduler_(rails_, Add(first)) {
  scheduler_.primary().state.Admit(Time());
  for (const Pairing& pairing : PairInterfaces(ends.interfaces, ends.remotes)) {
    if (!pairing.spare) Find(pairing.id)->spare = false;
    has_spares_ = has_spares_ || pairing.spare;
  }
}

TrackedRail& RailSet::Add(wire::RailId id) {
  const Transport::Properties& interface = ends_.interfaces[id.from];
  const bool local = IsLocal(interface.locator);
  const size_t limit =
      local ? interface.max_datagram
            : std::clamp(ends_.peer_datagram, Transport::kMinDatagram, interface.max_datagram);
  const Rail::Path path{id,
                        ends_.remotes[id.to],
                        interface.usual_datagram != 0 ? interface.usual_datagram : limit,
                        limit,
                        local ? interface.receive_buffer : ends_.peer_buffer,
                        interface.outlets};
  return *rails_.emplace_back(std::make_unique<TrackedRail>(path, backoff_, counters_));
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
  for (const auto& rail : rails_) {
    rail->OnTime(now);
    if (!rail->mtu().TakeNews()) continue;
    ++rail->meter().counters().mtu_changes;
    observer({RailEvent::Kind::kResized, rail->id().from, rail->remote(), rail->mtu().size()});
  }
  if (rails_.size() == 1 && !has_spares_) return;

  const TrackedRail& primary = scheduler_.primary();
  if (health_.RestBesideSharedMemory(primary, now)) return;
  if (has_spares_ && health_.NeedsSpares(primary, now)) {
    has_spares_ = false;
    for (const Pairing& pairing : PairInterfaces(ends_.interfaces, ends_.remotes)) Find(pairing.id);
  }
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
    meter.OnStallEnded(rail->stalled_since(), now);
    LinkStatistics& link = links.emplace_back(meter.Read());
    link.interface = rail->id().from;
    link.peer_interface = rail->id().to;
    link.state = rail->stalled_since() != kNever ? LinkState::kStalled : rail->state.state();
    link.round_trip = rail->round_trip().smoothed();
    link.datagram_size = rail->mtu().size();
    link.stalled_since = rail->stalled_since();
  }
  return links;
}

}  // namespace holdfast
