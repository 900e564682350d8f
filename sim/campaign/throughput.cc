#include "sim/campaign/throughput.h"

#include <algorithm>
#include <chrono>

namespace holdfast::sim {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double kShareOfCapacity = 0.6;
constexpr double kWarmUpRoundTrips = 100;
constexpr Seconds kLeastWarmUp{0.4};
// Warming up takes too long to simulate on a path that holds more. Time is then allowed for it.
constexpr double kMostWarmUp = 64 << 20;
constexpr double kTimedShare = 0.25;
// For the request to send, its answer, and a lost tail.
constexpr double kRoundTripsAround = 6;

// In bytes a second, by one rail.
double Capacity(const Setup& setup) {
  uint64_t megabits = setup.megabits;
  if (setup.policed_megabits != 0) megabits = std::min(megabits, setup.policed_megabits);
  // Hashing may miss some spines, and without sources there is only one pair of ports.
  if (setup.spines != 0 && setup.leaf_hosts == 1 && setup.spine_megabits != 0) {
    const uint64_t spines = setup.hide_sources == 0 ? std::min<uint64_t>(setup.spines, 4) : 1;
    megabits = std::min(megabits, spines * setup.spine_megabits);
  }
  const double by_links = static_cast<double>(megabits) * 1e6 / 8;
  if (setup.per_datagram == 0) return by_links;
  return std::min(by_links, static_cast<double>(setup.datagram) /
                                Seconds(Duration(setup.per_datagram)).count());
}

}  // namespace

ThroughputTest ThroughputTestFor(const Scenario& scenario, Duration latency) {
  const double capacity = Capacity(scenario.setup);
  const Seconds round_trip = 2 * latency;
  const double wanted = capacity * std::max(kLeastWarmUp, kWarmUpRoundTrips * round_trip).count();
  const double warm_up = std::min(wanted, kMostWarmUp);
  const double size = kTimedShare * warm_up;
  const Seconds allowed = Seconds((size / kShareOfCapacity + wanted - warm_up) / capacity) +
                          kRoundTripsAround * round_trip;
  return {static_cast<uint64_t>(warm_up), static_cast<uint64_t>(size),
          std::chrono::duration_cast<std::chrono::microseconds>(allowed)};
}

}  // namespace holdfast::sim
