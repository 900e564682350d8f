// A SHMEM-style program: a symmetric heap, a halo exchange by put, and a lock from
// compare-and-swap. Its ranks are threads here, each with its own domain, on a link that loses and
// repeats datagrams.

#include <algorithm>
#include <array>
#include <barrier>
#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <thread>
#include <vector>

#include "holdfast/domain.h"

namespace {

constexpr int kRanks = 3;
constexpr int kCells = 4;
constexpr int kSteps = 30;

// Every rank has one, under one key, so a local address also names the same place on any rank.
struct Heap {
  int64_t halo = 0;  // The last cell of the rank to the left.
  std::array<int64_t, kCells> cells{};
  int64_t lock = 0;
  int64_t total = 0;
};
constexpr holdfast::RegionKey kHeapKey{1};

void Require(const holdfast::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << "\n";
  std::_Exit(1);
}

template <typename T>
T Must(holdfast::Result<T> result) {
  Require(result.status());
  return *std::move(result);
}

struct Rank {
  holdfast::Remote On(int rank, const int64_t& local) const {
    return {peers[rank], kHeapKey,
            reinterpret_cast<uintptr_t>(&local) - reinterpret_cast<uintptr_t>(&heap)};
  }

  // Moves every cell of the ring one place to the right.
  void Shift(int me, std::barrier<>& barrier) {
    Require(endpoint
                .Put(On((me + 1) % kRanks, heap.halo), {&heap.cells.back(), sizeof(int64_t)},
                     {.immediate = 0})
                .status);
    holdfast::Completion halo_arrived;
    queue.Read({&halo_arrived, 1}, holdfast::kForever);
    std::shift_right(heap.cells.begin(), heap.cells.end(), 1);
    heap.cells.front() = heap.halo;
    barrier.arrive_and_wait();  // No one overwrites a halo before it has been read.
  }

  // Adds to rank 0's total with a plain get and put, which only the lock makes safe.
  void Contribute(int64_t amount) {
    while (Must(endpoint.CompareAndSwap<int64_t>(On(0, heap.lock), 0, 1)) != 0) {
    }
    int64_t total = 0;
    Require(endpoint.Get(On(0, heap.total), {&total, sizeof total}).status);
    total += amount;
    const holdfast::Request put = endpoint.StartPut(On(0, heap.total), {&total, sizeof total});
    Require(endpoint.Fence(peers[0]));  // The lock opens only behind the put.
    Must(endpoint.Swap<int64_t>(On(0, heap.lock), 0));
    Require(endpoint.Flush());
  }

  Heap heap;
  holdfast::Domain domain = Must(holdfast::Domain::Open());
  holdfast::Region region = Must(domain.Register(&heap, sizeof heap, {.key = kHeapKey}));
  holdfast::CompletionQueue queue = domain.OpenQueue();
  holdfast::Endpoint endpoint =
      Must(domain.OpenEndpoint({.bind = "127.0.0.1:0", .faults = "loss=10% duplicate=10%"}, queue));
  std::vector<holdfast::PeerId> peers;
};

}  // namespace

int main() {
  std::array<Rank, kRanks> ranks;
  for (Rank& rank : ranks) {
    for (const Rank& other : ranks)
      rank.peers.push_back(Must(rank.endpoint.AddPeer(other.endpoint.address())));
  }
  ranks[0].heap.cells.fill(1);

  std::barrier barrier(kRanks);
  std::vector<std::jthread> threads(kRanks);
  for (int me = 0; me < kRanks; ++me) {
    threads[me] = std::jthread([&, me] {
      for (int step = 0; step < kSteps; ++step) {
        ranks[me].Shift(me, barrier);
        ranks[me].Contribute(std::reduce(ranks[me].heap.cells.begin(), ranks[me].heap.cells.end()));
      }
    });
  }
  threads.clear();

  // The ones only go round, so each step adds the same.
  std::cout << "total " << ranks[0].heap.total << ", expected " << kSteps * kCells << "\n";
  return ranks[0].heap.total == int64_t{kSteps} * kCells ? 0 : 1;
}
