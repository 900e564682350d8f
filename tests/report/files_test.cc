// Statistics files and traces, and what stands in the way of writing and reading them.

#include "diagnostics/files.h"

#include <filesystem>
#include <fstream>
#include <future>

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
