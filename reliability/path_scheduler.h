#ifndef HOLDFAST_RELIABILITY_PATH_SCHEDULER_H_
#define HOLDFAST_RELIABILITY_PATH_SCHEDULER_H_

#include <cstdint>

#include "reliability/tracked_rail.h"

namespace holdfast {

// Splits one connection's traffic among the rails that flow, by each one's throughput.
//
// The quickest rail is the primary, and takes all that its window allows. Under bulk traffic, equal
// rails take turns at that. The others take what is left, as their own windows allow. But a slower
// rail is given only what the primary could not deliver sooner, and a lossier one only what the
// primary has no room for. When the primary has nothing more to send, it sends a copy of whatever
// is still unacked on another rail.
class PathScheduler {
 public:
  static constexpr uint64_t kNoShare = UINT64_MAX;

  // They outlive this.
  PathScheduler(const TrackedRails& rails, TrackedRail& primary)
      : rails_(rails), primary_(&primary) {}

  TrackedRail& primary() const { return *primary_; }

  // Chooses the primary, and queues the copies that are due. `backlog` is the SendQueue's.
  void Schedule(uint64_t backlog, Time now);
  // The peer has sent data on the rail. If it is as good as the primary it takes over, so that acks
  // can ride on replies.
  void OnPeerData(TrackedRail& rail);

  // A rail other than the primary may take work while the backlog is above this.
  uint64_t BacklogThreshold(const TrackedRail& rail) const;
  // When the primary next has something to copy, if the backlog is empty.
  Time CopyTime() const;

 private:
  void ChoosePrimary(Duration margin);
  void TakeTurns();
  Duration CopyAfter(const TrackedRail& rail) const;

  const TrackedRails& rails_;
  TrackedRail* primary_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_PATH_SCHEDULER_H_
