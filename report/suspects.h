#ifndef HOLDFAST_REPORT_SUSPECTS_H_
#define HOLDFAST_REPORT_SUSPECTS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "report/network.h"
#include "report/parts.h"
#include "report/topology.h"

namespace holdfast::report {

// The runs of loss that a sound link may have, for each packet.
inline constexpr double kUsualLoss = 1e-4;

struct Suspect {
  Part part;
  Side side = Side::kBoth;
  // Of "outage", "corruption", "loss", "mtu" and "speed".
  std::vector<std::string> causes;
  std::optional<Part> or_else;  // If the data cannot tell the two apart.
  double weight = 0;            // The evidence, as in Culprit.
  Milliseconds first = 0;
  Milliseconds last = 0;              // 0 if it has not ended.
  std::vector<std::string> evidence;  // Sentences.
};

// The parts that best explain what is held against the paths, likeliest first. One that cannot be
// told from another is followed by that. docs/bad-links.md has the method.
std::vector<Suspect> FindSuspects(const Network& network, const Topology& topology);

// The interfaces that could lose 1% of what comes in or goes out, and not be found.
std::vector<Part> FindUntested(const Network& network);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_SUSPECTS_H_
