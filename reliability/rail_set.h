#ifndef HOLDFAST_RELIABILITY_RAIL_SET_H_
#define HOLDFAST_RELIABILITY_RAIL_SET_H_

#include <span>
#include <vector>

#include "holdfast/counters.h"
#include "holdfast/links.h"
#include "holdfast/transport.h"
#include "reliability/path_health.h"
#include "reliability/path_scheduler.h"
#include "reliability/tracked_rail.h"

namespace holdfast {

// Owns one connection's rails. PathHealth says which are in service, and PathScheduler says which
// of those carry what.
class RailSet {
 public:
  // The interfaces outlive the set.
  struct Ends {
    const OwnInterfaces& interfaces;
    std::vector<Locator> remotes;
    size_t peer_datagram = 0;
    size_t peer_buffer = 0;
    Duration epoch{};  // As in BaseRoundTrip.
  };

  // `first` is the rail that the handshake has shown to work.
  RailSet(Ends ends, wire::RailId first, ResendBackoff& backoff, Counters& counters);

  const TrackedRails& all() const { return rails_; }
  // Where the peer says that the far end of a rail is. Empty if it has withdrawn that.
  const Locator& Published(const Rail& rail) const { return ends_.remotes[rail.id().to]; }
  void OnNotice(const wire::NoticeFrame& notice);
  // Makes the rails of this rank and better.
  void Widen(Pairing::Rank rank);

  // Makes the rail if it is new. Null if there is no such pair of interfaces.
  TrackedRail* Find(wire::RailId id);
  Rail& primary() const { return scheduler_.primary(); }
  // Whether the rail has ever carried a packet to the peer and its ack back.
  bool EverWorked(wire::RailId id) const;
  // Only small packets pass, on every rail in service.
  bool black_holed() const { return primary().black_holed(); }
  bool awaiting_acks() const;

  // Runs the timers, judges the rails and chooses among them. `backlog` is the SendQueue's.
  void OnTime(Time now, uint64_t backlog, RailObserver observer);
  Time CopyTime() const { return scheduler_.CopyTime(); }
  // Calls `visit(rail, backlog_threshold)` for every rail, the primary first. The rail may take
  // work while the backlog is above the threshold.
  template <typename Visit>
  void ForEachShare(Visit visit) const {
    visit(primary(), 0);
    for (const auto& rail : rails_) {
      if (rail.get() != &primary()) visit(*rail, scheduler_.BacklogThreshold(*rail));
    }
  }

  void OnHeard() { health_.OnHeard(); }
  void OnPeerData(TrackedRail& rail) {
    PathHealth::OnPeerData(rail);
    scheduler_.OnPeerData(rail);
  }
  UnreachableOn OnPortUnreachable(const Route& route) { return health_.OnPortUnreachable(route); }
  // A corrupt datagram came by `route`.
  void OnRejected(const Route& route, Time now);

  // With no peer filled in.
  std::vector<LinkStatistics> Statistics(Time now) const;

 private:
  TrackedRail& Add(wire::RailId id);
  size_t LimitOf(wire::RailId id) const;
  // Ranks the rails afresh, and makes those that are wanted.
  void Pair();

  Ends ends_;
  ResendBackoff& backoff_;
  Counters& counters_;
  TrackedRails rails_;
  PathHealth health_{rails_};
  PathScheduler scheduler_;
  uint32_t changes_seen_ = 0;                      // Of the interfaces.
  Pairing::Rank widest_ = Pairing::Rank::kLikely;  // That have been made.
  bool has_unmade_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RAIL_SET_H_
