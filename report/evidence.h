// Puts into words what is held against a suspect.

#ifndef HOLDFAST_REPORT_EVIDENCE_H_
#define HOLDFAST_REPORT_EVIDENCE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "report/network.h"
#include "report/suspects.h"

namespace holdfast::report {

enum class Cause : uint8_t { kOutage, kCorruption, kLoss, kMtu, kSpeed };

// How often the path showed it.
double EventsOf(const Path& path, Cause cause);

// Each adds to a suspect's causes, sentences and times.

// `paths` are those of one of its sides.
void AddEvidence(const Network& network, std::span<const size_t> paths, Side side, Cause cause,
                 Suspect& suspect);
// `accused` are all the suspected routers. It returns the cause that it has given this one.
Cause AddRouterEvidence(const Network& network, const Topology& topology,
                        std::span<const Part> accused, Suspect& suspect);
void AddDeviceEvidence(const Nic& nic, Suspect& suspect);

// Whether the kernel has counted a loss of the interface's carrier, or damage that our packets may
// have met.
bool DeviceComplains(const Network& network, const Nic& nic);
void AddDeviceCauses(const Nic& nic, Suspect& suspect);

// The samples of the traced paths that cross one of some routers, or else of those that do not.
struct RouterTally {
  double sampled = 0;
  double gaps = 0;
  size_t paths = 0;
};
RouterTally TallyRouter(const Path& path, std::span<const Part> routers, const Topology& topology,
                        bool crossing = true);
// The share of the path's gaps that is held against the link.
double BlamedShare(const Path& path);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_EVIDENCE_H_
