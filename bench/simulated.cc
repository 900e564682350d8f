// Scale and distance, in virtual time. The counters are the results.

#include <malloc.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "base/check.h"
#include "benchmark/benchmark.h"
#include "holdfast/simulation.h"

namespace holdfast {

namespace {

double HeapBytes() { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); }
double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// Every endpoint sends its number to every other, under 1% loss.
void AllToAll(benchmark::State& state) {
  const auto size = static_cast<size_t>(state.range(0));
  while (state.KeepRunning()) {
    Simulation simulation = *Simulation::Open({.faults = "loss=1%"});
    std::vector<Endpoint> ranks;
    while (ranks.size() < size) ranks.push_back(*simulation.AddHost().OpenEndpoint());
    const double empty = HeapBytes();

    for (size_t shift = 1; shift < size; ++shift) {
      for (size_t rank = 0; rank < size; ++rank) {
        const std::array payload{rank};
        const PeerId peer = *ranks[rank].AddPeer(ranks[(rank + shift) % size].address());
        Check(ranks[rank].TrySend(peer, payload).ok(), "a send is taken");
      }
      for (size_t rank = 0; rank < size; ++rank) {
        std::array<size_t, 1> payload{};
        const size_t from = (rank + size - shift) % size;
        const Completion got =
            ranks[rank].Receive(payload, {*ranks[rank].AddPeer(ranks[from].address())});
        Check(got.status.ok() && payload[0] == from, "every message arrives intact");
      }
    }
    state.counters["simulated_s"] = Seconds(simulation.elapsed());
    simulation.RunFor(std::chrono::seconds(1));
    state.counters["bytes_per_peer"] =
        (HeapBytes() - empty) / static_cast<double>(size * (size - 1));
    for (size_t rank = 0; rank < size; ++rank) {
      state.counters["dropped"] += static_cast<double>(ranks[rank].counters().injected.dropped);
      static_cast<void>(simulation.Kill(rank));  // It is quicker than a million closes.
    }
  }
}
BENCHMARK(AllToAll)->Arg(100)->Arg(1000)->Iterations(1)->Unit(benchmark::kSecond);

// One message of 2 GB over 1 Gbit/s, with a 50 ms round trip and 1% loss each way, from a cold
// start.
void LongLossyPath(benchmark::State& state) {
  constexpr uint64_t kRate = 1'000'000'000;
  std::vector<std::byte> buffer(2'000'000'000);
  while (state.KeepRunning()) {
    Simulation simulation = *Simulation::Open(
        {.faults = "loss=1%", .latency = std::chrono::milliseconds(25), .bits_per_second = kRate});
    Endpoint sender = *simulation.AddHost().OpenEndpoint();
    Endpoint receiver = *simulation.AddHost().OpenEndpoint();
    const Request send = sender.StartSend(*sender.AddPeer(receiver.address()), buffer);
    Check(receiver.Receive(buffer).status.ok(), "the message arrives");
    state.counters["payload_share_of_link"] =
        8 * static_cast<double>(buffer.size()) / Seconds(simulation.elapsed()) / kRate;
  }
}
BENCHMARK(LongLossyPath)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace

}  // namespace holdfast
