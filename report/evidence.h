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
void AddRouterEvidence(const Network& network, const Topology& topology, Suspect& suspect);
void AddDeviceEvidence(const Nic& nic, Suspect& suspect);

// Whether the kernel has counted damage on the interface, or a loss of its carrier.
bool DeviceComplains(const Nic& nic);

// The samples of the traced paths that cross a router, or else of those that do not.
struct RouterTally {
  double sampled = 0;
  double gaps = 0;
  size_t paths = 0;
};
RouterTally TallyRouter(const Path& path, const Part& router, const Topology& topology,
                        bool crossing = true);
// The share of the path's gaps that is held against the link.
double BlamedShare(const Path& path);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_EVIDENCE_H_
