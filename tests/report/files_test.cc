// Statistics files and traces, and what stands in the way of writing and reading them.

#include "diagnostics/files.h"

#include <filesystem>
#include <fstream>
#include <future>

#include "absl/strings/str_cat.h"
#include "diagnostics/device.h"
#include "diagnostics/trace.h"
#include "gmock/gmock.h"
#include "nlohmann/json.hpp"
#include "runtime/async_file_writer.h"
#include "tests/report/simulated_job.h"

namespace holdfast {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST(Files, OfTwoJobsAreToldApart) {
  const ScratchFolder folder;
  const auto write = [&](uint64_t incarnation, const char* id, Milliseconds opened,
                         Milliseconds written) {
    ASSERT_TRUE(Ok(WriteStatistics(
        {.job_id = id, .self = {incarnation}, .opened = opened, .written = written, .closed = true},
        folder.path)));
  };
  write(1, "", 100, 200);
  write(2, "", 150, 250);
  write(3, "", 300, 400);
  write(4, "other", 100, 500);
  const report::Folder read = Must(report::ReadFolder(folder.path));
  ASSERT_EQ(read.jobs.size(), 3);
  EXPECT_TRUE(read.jobs[0].Find(4) && read.jobs[1].Find(3) && read.jobs[2].Find(1) &&
              read.jobs[2].Find(2));
}

TEST(Files, OfOneBatchJobAreItsSteps) {
  const ScratchFolder folder;
  for (const uint64_t step : {1, 2, 3}) {
    const auto opened = static_cast<Milliseconds>(step * 10'000);
    // The first has crashed, and the last is of another job.
    ASSERT_TRUE(Ok(WriteStatistics({.job_id = std::to_string(step),
                                    .batch_id = step < 3 ? "77" : "78",
                                    .self = {step},
                                    .opened = opened,
                                    .written = opened + 1,
                                    .closed = step > 1},
                                   folder.path)));
  }
  const report::Folder read = Must(report::ReadFolder(folder.path));
  ASSERT_EQ(read.jobs.size(), 2);
  EXPECT_THAT(read.jobs[1].Title(), HasSubstr("Job 77: 2 steps with 2 endpoints"));
  EXPECT_TRUE(read.jobs[1].closed());
  EXPECT_FALSE(read.jobs[1].Only(0).closed());
}

TEST(Files, MayHaveManyLinksButNotMuchElse) {
  const ScratchFolder folder;
  const std::string path = StatisticsPath(folder.path, 1);
  Statistics wide{.self = {1}, .interfaces = {{}}};
  wide.links.resize(kMaxStatisticsValues / 20);
  ASSERT_TRUE(Ok(WriteStatistics(wide, folder.path)));
  EXPECT_EQ(Must(ReadStatistics(path)).links.size(), wide.links.size());
  for (const std::string item : {"{},", "[],", "1,", "["}) {
    std::string text = R"({"holdfast_statistics":1,"links":[)";
    for (size_t i = 0; i < kMaxStatisticsValues; ++i) text += item;
    ASSERT_TRUE(Ok(ReplaceFile(path, text + "{}]}")));
    EXPECT_TRUE(Is(ReadStatistics(path).status(), StatusCode::kInvalidArgument, "past the limit"))
        << item;
  }
}

TEST(Files, OfALargeJobAreSavedSeldomAndInTurn) {
  const ScratchFolder folder;
  constexpr uint32_t kRanks = 10'000;
  constexpr uint32_t kStride = 1000;
  sim::World world(1);
  std::deque<Node> nodes;
  for (uint32_t rank = 0; rank < kRanks; rank += kStride)
    nodes.emplace_back(world,
                       EndpointOptions{.stats_dir = folder.path, .rank = rank, .ranks = kRanks});
  std::set<std::pair<uint64_t, Milliseconds>> saves;
  for (int minute = 1; minute <= 60; ++minute) {
    world.RunFor(1min);
    for (const std::string& file : Must(report::ListFolder(folder.path))) {
      const Statistics read = Must(ReadStatistics(file));
      saves.emplace(read.self.incarnation, read.written);
    }
    // A save is 7 operations, and a rank may have two endpoints.
    EXPECT_LT((saves.size() - 1) * kStride * 7 * 2, 100 * 60 * minute);
  }
  EXPECT_GE(saves.size(), 2 * nodes.size());
}

TEST(HostCounts, TellDamageFromOverflowsAndReadAnAdaptersErrors) {
  const ScratchFolder root;
  const auto write = [&](const std::filesystem::path& file, const std::string& text) {
    std::filesystem::create_directories((root.path / file).parent_path());
    std::ofstream(root.path / file) << text;
  };
  const auto set = [&](int overflows, int failures, int adapter_errors) {
    write("proc/net/snmp",
          absl::StrCat("Ip: A\nIp: 1\nUdp: InDatagrams RcvbufErrors InCsumErrors\nUdp: 9 ",
                       overflows, " ", failures, "\n"));
    write("sys/class/net/ib0/device/infiniband/mlx5_0/ports/1/counters/port_rcv_errors",
          std::to_string(adapter_errors));
  };
  set(100, 100, 5);
  HostCounts counts({"ib0"}, root.path);
  const auto read = [&](uint64_t drops) {
    std::vector<Statistics::Interface> interfaces{{{"ib0", drops}}};
    counts.AddTo(interfaces);
    return std::tuple(interfaces[0].overflows, interfaces[0].checksum_drops,
                      interfaces[0].device["port_rcv_errors"]);
  };
  set(110, 130, 7);
  EXPECT_EQ(read(40), std::tuple(10, 30, 2));
  set(5000, 130, 7);  // Some other program's.
  EXPECT_EQ(read(40), std::tuple(10, 30, 2));
}

TEST(Files, ThatCannotBeWrittenAreLoggedOnceAndStopNothing) {
  Pair pair({.stats_dir = "/dev/null/stats"});
  pair.world.RunFor(10s);
  EXPECT_TRUE(pair.Delivers(100'000));
  EXPECT_EQ(pair.world.log().size(), 2);
  EXPECT_THAT(pair.world.log(), Contains(HasSubstr("cannot write '/dev/null/stats/holdfast-")));
}

TEST(AsyncFileWriter, AStuckDiskHoldsUpNoOneAndTheNewestJobWins) {
  std::promise<void> began;
  std::promise<void> disk;
  int done = 0;
  AsyncFileWriter writer(/*threaded=*/true);
  writer.Submit([&] {
    began.set_value();
    disk.get_future().wait();
    return Status();
  });
  began.get_future().wait();
  for (const int job : {1, 2}) {
    writer.Submit([&done, job] {
      done += job;
      return Status(StatusCode::kSystem, "full");
    });
  }
  EXPECT_FALSE(writer.Finish({}));
  disk.set_value();
  EXPECT_TRUE(writer.Finish(1h));
  EXPECT_EQ(done, 2);
  EXPECT_TRUE(Is(writer.TakeFailure(), StatusCode::kSystem, "full"));
}

TEST(Trace, IsLeftByAJobThatHangs) {
  const ScratchFolder folder;
  Pair pair({.trace_dir = folder.path});
  const Request receive = pair.a->StartReceive({}, {pair.a_to_b});
  pair.world.RunFor(10s);
  EXPECT_FALSE(std::filesystem::is_empty(folder.path));
}

TEST(Trace, KeepsTheLastDatagrams) {
  const ScratchFolder folder;
  sim::World world(1);
  Node traced(world, {.trace_dir = folder.path});
  Node other(world);
  const PeerId peer = traced.Add(other);
  for (size_t i = 0; i < Trace::kMaxEntries / 2; ++i) {
    Request receive = other->StartReceive({});
    ASSERT_TRUE(Ok(traced->Send(peer, {}, {.level = CompletionLevel::kAcknowledged}).status));
  }
  ASSERT_TRUE(Ok(traced->Close()));
  const auto trace = nlohmann::json::parse(
      std::ifstream(std::filesystem::directory_iterator(folder.path)->path()));
  const auto& events = trace.at("traceEvents");
  EXPECT_EQ(std::count_if(events.begin(), events.end(),
                          [](const auto& event) { return event.at("ph") == "i"; }),
            Trace::kMaxEntries);
  EXPECT_GT(trace.at("metadata").at("earlier_events_dropped"), 0);
  EXPECT_EQ(events.back().at("name"), "reset");
}

}  // namespace
}  // namespace holdfast
