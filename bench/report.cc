// The time that a report takes, from the files to the text, for jobs in which each has 100 peers.

#include "report/report.h"

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "benchmark/benchmark.h"

namespace holdfast {
namespace {

constexpr int kPeers = 100;

Statistics::Identity IdentityOf(uint32_t rank) {
  return {rank + 1, absl::StrCat("node", rank), rank};
}

std::string AddressOf(uint32_t rank, size_t rail) {
  return absl::StrCat("10.", rail, ".", rank / 256, ".", rank % 256, ":7000");
}

// Rank 7 misses packets on its second rail.
Statistics FileOf(uint32_t rank, uint32_t ranks) {
  Statistics file{.self = IdentityOf(rank), .opened = 1000, .written = 9000, .closed = true};
  for (size_t rail = 0; rail < 2; ++rail) {
    file.interfaces.push_back({{absl::StrCat("eth", rail)},
                               AddressOf(rank, rail),
                               {},
                               std::vector<Statistics::Sample>(64, {2000, 1, 1, 1})});
    const uint64_t missing = rank == 7 && rail == 1 ? 3000 : 0;
    for (int distance = -kPeers / 2; distance <= kPeers / 2; ++distance) {
      const uint32_t peer = (rank + ranks + distance) % ranks;
      if (peer == rank) continue;
      file.links.push_back({.peer = IdentityOf(peer),
                            .interface = rail,
                            .peer_interface = rail,
                            .peer_address = AddressOf(peer, rail),
                            .round_trip_us = 12.5,
                            .datagram_size = 1472,
                            .counters = {.sent = 100'000,
                                         .sent_bytes = 100'000'000,
                                         .delivered = 90'000,
                                         .resent = 5,
                                         .received = 100'000 - missing,
                                         .received_bytes = 100'000'000,
                                         .missing = missing,
                                         .gaps = missing,
                                         .singles = missing}});
    }
  }
  return file;
}

void ReportOnFiles(benchmark::State& state) {
  std::string folder = std::filesystem::temp_directory_path() / "holdfast-XXXXXX";
  Check(mkdtemp(folder.data()) != nullptr, "a folder can be made");
  const auto ranks = static_cast<uint32_t>(state.range(0));
  for (uint32_t rank = 0; rank < ranks; ++rank)
    Check(WriteStatistics(FileOf(rank, ranks), folder).ok(), "a file is written");
  while (state.KeepRunning()) {
    const report::Folder files = *report::ReadFolder(folder);
    Check(
        AsText(report::Report(files, 0)).find("Have eth1 on node7 looked at") != std::string::npos,
        "the verdict is right");
  }
  std::filesystem::remove_all(folder);
}
BENCHMARK(ReportOnFiles)
    ->ArgName("processes")
    ->Arg(250)
    ->Arg(1000)
    ->Arg(2000)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace holdfast
