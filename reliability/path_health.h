#ifndef HOLDFAST_RELIABILITY_PATH_HEALTH_H_
#define HOLDFAST_RELIABILITY_PATH_HEALTH_H_

#include "reliability/rail_event.h"
#include "reliability/route.h"
#include "reliability/tracked_rail.h"

namespace holdfast {

// Decides which of one connection's rails are in service. At least one always is.
//
// A rail is judged only by comparison: it has failed if it is silent while another answers. When
// all are silent, the peer may merely be busy. Then none is taken out of service, and all are
// probed.
class PathHealth {
 public:
  // They outlive this.
  explicit PathHealth(const TrackedRails& rails) : rails_(rails) {}

  // How unlikely a rail it is time to try, since no other works.
  Pairing::Rank RankNeeded(const TrackedRail& primary, Time now) const;
  // While shared memory works, it carries everything. This takes the other rails out of service as
  // they fall idle, and is true once all are. There is then nothing to judge.
  bool RestBesideSharedMemory(const TrackedRail& primary, Time now);
  // Takes rails out of service and back, and asks for the probes that show which. Only a connection
  // that `has_data` probes the rails that are out of service.
  void Judge(const TrackedRail& primary, bool has_data, Time now, RailObserver observer);

  // The peer has sent data on the rail.
  static void OnPeerData(TrackedRail& rail);

  // The peer's host says that nothing listens at `route`. Returns how many of the rails in service
  // have been told so since the peer was last heard.
  UnreachableOn OnPortUnreachable(const Route& route);
  void OnHeard();

 private:
  const TrackedRails& rails_;
  bool any_refused_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_PATH_HEALTH_H_
