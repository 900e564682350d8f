// Scale and distance, in virtual time. The counters are the results.

#include <malloc.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "base/check.h"
#include "base/random.h"
#include "benchmark/benchmark.h"
#include "holdfast/simulation.h"

namespace holdfast {

namespace {

double HeapBytes() { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); }
// The simulator keeps every line.
double LogBytes(const Simulation& simulation) {
  size_t bytes = simulation.log().capacity() * sizeof(std::string);
  for (const std::string& line : simulation.log()) bytes += line.capacity() + 2 * sizeof(size_t);
  return static_cast<double>(bytes);
}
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

// Every host sends a message to every other, eight at a time, through 8 spines with half the
// capacity of the hosts. One spine loses 5% throughout, and another is cut a third of the way
// through.
void AllToAllOnAFabric(benchmark::State& state) {
  constexpr size_t kSpines = 8;
  constexpr size_t kPerLeaf = 16;
  constexpr size_t kAtOnce = 8;
  constexpr double kRate = 1e9;
  const auto size = static_cast<size_t>(state.range(0));
  const std::vector<std::byte> message(static_cast<size_t>(state.range(1)) << 10);
  std::vector<std::byte> received(message.size());
  // What a leaf must send through the spines, with its framing, in seconds of one spine.
  const double work =
      static_cast<double>(kPerLeaf * (size - kPerLeaf) * message.size()) * 8 * 1514 / 1433 / kRate;
  const double before_cut = work / 3 / (kSpines - 0.05);
  const double least = before_cut + work * 2 / 3 / (kSpines - 1.05);
  while (state.KeepRunning()) {
    Simulation simulation = *Simulation::Open({.bits_per_second = static_cast<uint64_t>(kRate),
                                               .queue_bytes = 512 << 10,
                                               .mark_bytes = 64 << 10,
                                               .spines = kSpines,
                                               .hosts_per_leaf = kPerLeaf});
    Check(simulation.Impair(0, {.loss = 0.05}).ok(), "a spine is impaired");
    struct Rank {
      Domain domain;
      CompletionQueue queue = domain.OpenQueue();
      Endpoint endpoint = *domain.OpenEndpoint({}, queue);
      size_t posted = 0;
      size_t under_way = 0;
    };
    std::deque<Rank> ranks;
    while (ranks.size() < size) ranks.push_back({simulation.AddHost()});
    const double empty = HeapBytes();
    for (Rank& rank : ranks) {
      for (size_t other = 1; other < size; ++other)
        static_cast<void>(*rank.endpoint.PostReceive(received, {}, nullptr));
    }
    std::array<Completion, 64> done;
    for (size_t left = size * (size - 1); left > 0;
         simulation.RunFor(std::chrono::microseconds(200))) {
      if (Seconds(simulation.elapsed()) >= before_cut)
        Check(simulation.Impair(1, {.loss = 1}).ok(), "a spine is cut");
      for (size_t index = 0; index < size; ++index) {
        Rank& rank = ranks[index];
        for (const Completion& one : std::span(done).first(rank.queue.Read(done))) {
          Check(one.status.ok(), "every message arrives");
          one.kind == Completion::Kind::kSend ? --rank.under_way : --left;
        }
        for (; rank.under_way < kAtOnce && rank.posted + 1 < size; ++rank.under_way) {
          // An odd stride mixes near peers with far ones.
          const Rank& to = ranks[(index + ++rank.posted * 37) % size];
          static_cast<void>(
              *rank.endpoint.PostSend(*rank.endpoint.AddPeer(to.endpoint.address()), message,
                                      {.level = CompletionLevel::kAcknowledged}, nullptr));
        }
      }
    }
    state.counters["simulated_s"] = Seconds(simulation.elapsed());
    state.counters["over_least"] = Seconds(simulation.elapsed()) / least;
    simulation.RunFor(std::chrono::seconds(1));
    state.counters["bytes_per_peer"] =
        (HeapBytes() - empty) / static_cast<double>(size * (size - 1));
    for (size_t rank = 0; rank < size; ++rank) static_cast<void>(simulation.Kill(rank));
  }
}
BENCHMARK(AllToAllOnAFabric)
    ->ArgNames({"hosts", "KiB"})
    ->Args({256, 64})
    ->Args({256, 256})
    ->Args({256, 16})
    ->Args({1024, 16})
    ->Iterations(1)
    ->Unit(benchmark::kSecond);

// For a week, with encryption on, two hosts exchange a checked message every few seconds and a long
// one every ten minutes, while spines flap and routes change.
void AWeek(benchmark::State& state) {
  constexpr size_t kSpines = 4;
  while (state.KeepRunning()) {
    Simulation simulation =
        *Simulation::Open({.faults = "partition rail=1 at=1m for=40s every=7m; corrupt=0.1%",
                           .bits_per_second = 1'000'000'000,
                           .mark_bytes = 32 << 10,
                           .spines = kSpines,
                           .spine_bits_per_second = 400'000'000});
    std::array ends{*simulation.AddHost(2).OpenEndpoint({.encrypt = true}),
                    *simulation.AddHost(2).OpenEndpoint({.encrypt = true})};
    const std::array peers{*ends[0].AddPeer(ends[1].address()),
                           *ends[1].AddPeer(ends[0].address())};
    Random random(1);
    std::vector<uint64_t> sent(1 << 17);
    std::vector<uint64_t> received(sent.size());
    double after_a_day = 0;
    for (uint64_t round = 0; simulation.elapsed() < std::chrono::weeks(1); ++round) {
      if (round % 16 == 0) {
        const size_t struck = random.Below(kSpines);
        for (size_t spine = 0; spine < kSpines; ++spine)
          Check(simulation.Impair(spine, {.loss = spine != struck   ? 0
                                                  : round % 32 == 0 ? 1
                                                                    : 0.1})
                    .ok(),
                "a spine flaps");
      }
      if (round % 256 == 0)
        Check(simulation.Reroute(std::chrono::microseconds(10 + random.Below(2000))).ok(),
              "routes change");
      const size_t from = random.Below(2);
      const std::span message =
          std::span(sent).first(round % 128 == 0 ? sent.size() : 1 + random.Below(1000));
      for (uint64_t& word : message) word = random.Next();
      Request send = ends[from].StartSend(peers[from], message);
      Check(ends[1 - from].Receive(received).status.ok() && send.Wait().status.ok() &&
                std::ranges::equal(message, std::span(received).first(message.size())),
            "every byte is right");
      state.counters["bytes"] += static_cast<double>(message.size_bytes());
      simulation.RunFor(std::chrono::seconds(5));
      if (after_a_day == 0 && simulation.elapsed() >= std::chrono::days(1))
        after_a_day = HeapBytes() - LogBytes(simulation);
    }
    state.counters["heap_after_a_day"] = after_a_day;
    state.counters["heap_after_a_week"] = HeapBytes() - LogBytes(simulation);
  }
}
BENCHMARK(AWeek)->Iterations(1)->Unit(benchmark::kSecond);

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
