// What one endpoint costs its process: memory after a transfer with one peer, and processor time
// while idle.

#include <unistd.h>

#include <ctime>
#include <fstream>
#include <thread>
#include <vector>

#include "base/check.h"
#include "benchmark/benchmark.h"
#include "holdfast/domain.h"

namespace holdfast {
namespace {

constexpr size_t kMessages = 2000;

double ResidentMebibytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / (1 << 20);
}

// Both ends are in this process, so each figure is half of what it measures.
void Footprint(benchmark::State& state) {
  std::vector<std::byte> sent(1 << 20, std::byte{1});
  std::vector<std::byte> got = sent;
  const double before = ResidentMebibytes();
  const EndpointOptions options{.bind = "127.0.0.1:0", .shared_memory = state.range(0) != 0};
  Endpoint a = *(*Domain::Open()).OpenEndpoint(options);
  Endpoint b = *(*Domain::Open()).OpenEndpoint(options);
  const PeerId peer = *a.AddPeer(b.address());
  std::thread receiver([&] {
    for (size_t i = 0; i < kMessages; ++i) Check(b.Receive(got).status.ok(), "a message arrives");
  });
  for (size_t i = 0; i < kMessages; ++i)
    Check(a.Send(peer, {sent.data(), sent.size() >> i % 20}).status.ok(), "a message is sent");
  receiver.join();
  state.counters["MiB"] = (ResidentMebibytes() - before) / 2;

  constexpr int kSeconds = 5;
  const std::clock_t start = std::clock();
  while (state.KeepRunning()) std::this_thread::sleep_for(std::chrono::seconds(kSeconds));
  state.counters["idle_percent"] =
      100.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / kSeconds / 2;
}
BENCHMARK(Footprint)->ArgName("shm")->DenseRange(0, 1)->Iterations(1);

}  // namespace
}  // namespace holdfast
