// The bandwidth of put and get beside that of send, between two domains on this host.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

#include "benchmark/benchmark.h"
#include "holdfast/domain.h"

namespace holdfast {
namespace {

constexpr size_t kSize = 1 << 20;
constexpr size_t kWindow = 32;

enum Verb : uint8_t { kSend, kPut, kGet };

struct Side {
  explicit Side(bool shared)
      : endpoint(*domain.OpenEndpoint({.bind = "127.0.0.1:0", .shared_memory = shared}, queue)) {}
  std::span<std::byte> Slot(size_t index) {
    return std::span(memory).subspan(index * kSize, kSize);
  }

  std::vector<std::byte> memory = std::vector<std::byte>(kWindow * kSize);
  Domain domain = *Domain::Open();
  CompletionQueue queue = domain.OpenQueue();
  Endpoint endpoint;
};

// The target's thread is the same for every verb: it keeps receives posted.
void Serve(Side& target, const std::stop_token& stop) {
  const auto post = [&](void* slot) {
    if (!target.endpoint.PostReceive({slot, kSize}, {}, slot).ok()) std::abort();
  };
  for (size_t i = 0; i < kWindow; ++i) post(target.Slot(i).data());
  for (Completion done; !stop.stop_requested();) {
    if (target.queue.Read({&done, 1}) == 1) post(done.user_data);
  }
}

// The verbs take turns, a window at a time, so that the machine's drift falls on all of them alike.
void Bandwidth(benchmark::State& state) {
  Side origin(state.range(0) != 0);
  Side target(state.range(0) != 0);
  const Region region = *target.domain.Register(target.memory.data(), target.memory.size());
  const PeerId peer = *origin.endpoint.AddPeer(target.endpoint.address());
  const std::jthread server([&](const std::stop_token& stop) { Serve(target, stop); });
  const auto time_window = [&](Verb verb) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<Request> requests;
    for (size_t i = 0; i < kWindow; ++i) {
      const Remote remote{peer, region.key(), i * kSize};
      requests.push_back(verb == kSend  ? origin.endpoint.StartSend(peer, origin.Slot(i))
                         : verb == kPut ? origin.endpoint.StartPut(remote, origin.Slot(i))
                                        : origin.endpoint.StartGet(remote, origin.Slot(i)));
    }
    for (Request& request : requests) {
      if (!request.Wait().status.ok()) state.SkipWithError("an operation failed");
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };

  std::array turns{kSend, kPut, kGet};
  std::array<double, turns.size()> seconds{};
  while (state.KeepRunning()) {
    for (const Verb verb : turns) seconds[verb] += time_window(verb);
    // Each finds the caches as the one before it left them.
    std::next_permutation(turns.begin(), turns.end());
  }
  state.SetBytesProcessed(state.iterations() * turns.size() * kWindow * kSize);
  state.counters["put_share_of_send"] = seconds[kSend] / seconds[kPut];
  state.counters["get_share_of_send"] = seconds[kSend] / seconds[kGet];
}
BENCHMARK(Bandwidth)->ArgName("shm")->DenseRange(0, 1)->Iterations(300)->UseRealTime();

}  // namespace
}  // namespace holdfast
