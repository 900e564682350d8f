// What `holdfast check` and its agents, one on each host, tell each other.

#ifndef HOLDFAST_CHECK_MESSAGES_H_
#define HOLDFAST_CHECK_MESSAGES_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "nlohmann/json.hpp"

namespace holdfast::check {

// One interface of an agent's host.
struct Port {
  std::string host;
  std::string name;
  std::string address;  // With the UDP port.
  std::string subnet;
  size_t datagram = 0;   // The largest that its MTU allows.
  int64_t megabits = 0;  // The speed that it has negotiated, or 0 if it does not say.
};

// Test traffic in one direction.
struct Flow {
  uint32_t id = 0;
  size_t port = 0;      // The agent's own end.
  std::string to;       // Empty at the end that receives.
  size_t datagram = 0;  // What should pass.
  bool routed = false;
};

// What arrived of a flow. The first four are of its small packets.
struct Measurement {
  uint32_t flow = 0;
  uint64_t received = 0;
  uint64_t missing = 0;
  uint64_t gaps = 0;  // Runs of them, less those that our own socket explains.
  uint64_t damaged = 0;
  uint64_t dead_routes = 0;  // Outlets from which nothing came. They are left out of those four.
  bool full_size = false;
  double bits_per_second = 0;  // 0 if it could not be measured.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Port, host, name, address, subnet, datagram, megabits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Flow, id, port, to, datagram, routed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Measurement, flow, received, missing, gaps, damaged, dead_routes,
                                   full_size, bits_per_second)

}  // namespace holdfast::check

#endif  // HOLDFAST_CHECK_MESSAGES_H_
