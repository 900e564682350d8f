#ifndef HOLDFAST_REPORT_SUSPECTS_H_
#define HOLDFAST_REPORT_SUSPECTS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "report/network.h"

namespace holdfast::report {

struct Suspect {
  size_t nic = 0;
  std::string direction;            // "in", "out" or "both", as its host sees it.
  std::vector<std::string> causes;  // Of "loss", "corruption" and "outage".
  std::optional<size_t> or_else;    // The other end, if the data cannot tell the two apart.
  Milliseconds first = 0;
  Milliseconds last = 0;              // 0 if it has not ended.
  std::vector<std::string> evidence;  // Sentences.
};

// The fewest interfaces that account for the faulty paths, likeliest first.
//
// A interface is blamed for the faulty paths through it in one direction, and cleared by the sound
// ones that carried enough to have shown the same fault. The best is taken, its paths count as
// explained, and so on.
std::vector<Suspect> FindSuspects(const Network& network);

// The name that the first suspect's interface has on every host, if nearly all paths between those
// are faulty: what they have in common is then the network itself.
std::optional<std::string> FindSuspectNetwork(const Network& network,
                                              const std::vector<Suspect>& suspects);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_SUSPECTS_H_
