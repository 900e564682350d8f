// Tests a program in virtual time. A manager hands out work, and must get every answer although
// the network is bad and a worker dies. The functions under test would run unchanged in production.

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <vector>

#include "holdfast/simulation.h"

namespace {

using Number = std::array<uint64_t, 1>;

void Work(holdfast::Endpoint& endpoint) {
  Number number;
  for (holdfast::Completion task;
       (task = endpoint.Receive(number)).status.ok() && task.received > 0;) {
    number[0] *= number[0];
    if (!endpoint.Send(task.message.peer, number).status.ok()) return;
  }
}

uint64_t SumSquares(holdfast::Endpoint& endpoint, std::vector<holdfast::PeerId> workers,
                    uint64_t up_to) {
  uint64_t sum = 0;
  for (uint64_t next = 1; next <= up_to && !workers.empty();) {
    const auto worker = workers.begin() + static_cast<ptrdiff_t>(next % workers.size());
    Number number{next};
    if (endpoint.Send(*worker, number).status.ok() &&
        endpoint.Receive(number, {.source = *worker}).status.ok()) {
      sum += number[0];
      ++next;
    } else {
      workers.erase(worker);
    }
  }
  for (const holdfast::PeerId worker : workers) static_cast<void>(endpoint.Send(worker, {}));
  return sum;
}

TEST(Manager, OutlivesAWorker) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(seed);  // The same seed fails in the same way again.
    holdfast::Simulation simulation = *holdfast::Simulation::Open(
        {.seed = seed, .faults = "loss=20% corrupt=5%; kill rank=2 message=7"});
    holdfast::Endpoint manager = *simulation.AddHost().OpenEndpoint();
    std::array workers{*simulation.AddHost().OpenEndpoint(), *simulation.AddHost().OpenEndpoint()};

    std::vector<holdfast::PeerId> peers;
    for (holdfast::Endpoint& worker : workers) {
      peers.push_back(*manager.AddPeer(worker.address()));
      simulation.Spawn([&worker] { Work(worker); });
    }
    simulation.Spawn([&] { EXPECT_EQ(SumSquares(manager, peers, 100), 338'350U); });

    const holdfast::Status joined = simulation.Join();
    EXPECT_TRUE(joined.ok()) << joined.message();
    EXPECT_EQ(workers[1].counters().injected.killed, 1U);
  }
}

}  // namespace
