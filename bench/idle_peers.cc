// What idle peers cost: heap bytes for each, datagrams, and the time of a poll that finds nothing.
// The second argument is 1 if each has had a connection, and 0 if it has only been added.

#include <benchmark/benchmark.h>
#include <malloc.h>

#include <chrono>
#include <string>
#include <vector>

#include "base/check.h"
#include "holdfast/domain.h"
#include "sim/world.h"

namespace holdfast {
namespace {

void IdlePeers(benchmark::State& state) {
  sim::World world(1);
  Domain domain = world.AddHost();
  Endpoint hub = *domain.OpenEndpoint();
  const auto meet = [&](int64_t number) {
    const std::string at =
        "10.1." + std::to_string(number / 256) + "." + std::to_string(number % 256) + ":7";
    Endpoint other = *domain.OpenEndpoint({.bind = at});
    const PeerId peer = *hub.AddPeer(other.address());
    if (state.range(1) == 1) {
      Check(hub.Send(peer, {}).status.ok() &&
                other.Send(other.Receive({}).message.peer, {}).status.ok() &&
                hub.Receive({}).status.ok(),
            "a connection opens");
      world.RunFor(std::chrono::seconds(1));
    }
    world.network().Unplug(other.address().locators.front());  // So that the hub never hears it go.
  };
  meet(0);
  const auto heap = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const double before = heap();
  for (int64_t number = 1; number <= state.range(0); ++number) meet(number);
  state.counters["bytes_per_peer"] = (heap() - before) / static_cast<double>(state.range(0));
  const uint64_t sent = hub.counters().sent;
  world.RunFor(std::chrono::hours(1));
  state.counters["datagrams_per_hour"] = static_cast<double>(hub.counters().sent - sent);
  while (state.KeepRunning()) benchmark::DoNotOptimize(domain.Poll());
}
BENCHMARK(IdlePeers)->ArgsProduct({{10, 10'000}, {0, 1}})->Iterations(5'000'000);

}  // namespace
}  // namespace holdfast
