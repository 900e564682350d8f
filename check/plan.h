#ifndef HOLDFAST_CHECK_PLAN_H_
#define HOLDFAST_CHECK_PLAN_H_

#include <cstddef>
#include <vector>

#include "check/messages.h"

namespace holdfast::check {

// Which ports should reach each other, and which of those are tried.
struct Plan {
  struct Pair {
    size_t from;
    size_t to;
    bool routed;
  };

  // Ports are on one rail if they share a subnet. Subnets with no host in common are too, if their
  // ports have the same name. Each port is paired with up to four others, near and far, which is
  // enough to tell its faults from theirs.
  explicit Plan(std::vector<Port> its_ports);

  // The flow whose id is the pair's index, as one of its ends is told of it. `port` is left at 0.
  Flow FlowOf(size_t pair, bool sending) const;

  std::vector<Port> ports;
  std::vector<std::vector<size_t>> rails;  // Those that join at least two hosts.
  std::vector<Pair> pairs;
};

}  // namespace holdfast::check

#endif  // HOLDFAST_CHECK_PLAN_H_
