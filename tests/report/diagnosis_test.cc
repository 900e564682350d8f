// What the report makes of simulated jobs whose faults are known. With JOBS=N in the environment,
// the two campaigns run that many.

#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/subnet.h"
#include "gmock/gmock.h"
#include "tests/report/simulated_job.h"

namespace holdfast {
namespace {

using sim::Network;
using testing::HasSubstr;
using testing::Not;

constexpr size_t kHosts = 16;

uint64_t Jobs() {
  const char* given = std::getenv("JOBS");
  return given != nullptr ? std::stoull(given) : 40;
}

// Returns the cause that the report should give.
std::string BreakAtRandom(SimulatedJob& job, size_t host, size_t rail, uint64_t kind) {
  const double rate = 0.01 + 0.01 * static_cast<double>(job.random.Below(5));
  const uint64_t directions = 1 + job.random.Below(3);
  job.Afflict(host, rail, (directions & 1) != 0, (directions & 2) != 0,
              [&job, rate, kind](Network::Datagram& datagram) {
                if (kind == 2) return job.world.elapsed() / 130ms % 2 == 0;
                if (!job.random.Chance(rate)) return true;
                datagram.bytes[job.random.Below(datagram.bytes.size())] ^= std::byte{1};
                return kind == 1;
              });
  return std::array{"loss", "corruption", "outage"}[kind];
}

TEST(Diagnosis, RanksTheBadInterfaceFirst) {
  uint64_t right = 0;
  for (uint64_t seed = 0; seed < Jobs(); ++seed) {
    SimulatedJob job(seed, kHosts);
    const size_t host = job.random.Below(kHosts);
    const size_t rail = job.random.Below(2);
    const std::string cause = BreakAtRandom(job, host, rail, seed % 3);
    job.Work();
    job.Close();
    const report::Report& report = job.Diagnose();
    const bool named = report.verdict.starts_with(
        absl::StrCat("Have rail", rail, " on host", host, " looked at: ", cause));
    if (!named)
      std::cout << "seed " << seed << ", rail" << rail << " on host" << host << ", " << cause
                << ": " << report.verdict << "\n";
    right += named ? 1 : 0;
  }
  std::cout << right << " of " << Jobs() << " were named first\n";
  EXPECT_GE(100 * right, 95 * Jobs());
}

// Their packets are reordered, or lost to shallow queues and small socket buffers, or one is
// paused.
TEST(Diagnosis, SuspectsNothingInHealthyJobs) {
  uint64_t overflows = 0;
  for (uint64_t seed = 0; seed < Jobs(); ++seed) {
    constexpr std::array kFaults{"", "reorder=5%", "pause=300ms rank=3 at=82ms"};
    Random random(seed);
    SimulatedJob job(seed, kHosts,
                     {.bits_per_second = random.Chance(0.5) ? 1'000'000'000 : 10'000'000'000U,
                      .queue_bytes = size_t{64} << (10 + random.Below(7)),
                      .receive_buffer = size_t{256} << (10 + random.Below(5))},
                     kFaults[seed % 3]);
    job.Work(/*incast=*/seed % 2 == 0);
    job.Close();
    overflows += job.world.network().overflows();
    EXPECT_TRUE(job.Diagnose().suspects.empty())
        << "seed " << seed << ": " << AsText(job.Diagnose());
  }
  EXPECT_GT(overflows, 0);
}

TEST(Diagnosis, DoesNotTakeAPolicerForABadLink) {
  for (const uint64_t megabits : {50, 200, 1000}) {
    SimulatedJob job(megabits, 4, {.policed_bits_per_second = megabits * 1'000'000});
    for (int i = 0; i < 4; ++i) job.Work(/*incast=*/i % 2 == 1);
    job.Close();
    EXPECT_GT(job.world.network().overflows(), 0);
    EXPECT_TRUE(job.Diagnose().suspects.empty()) << AsText(job.Diagnose());
  }
}

TEST(Diagnosis, SaysWhenItCannotTellTwoEndsApart) {
  SimulatedJob job(1, 2);
  job.Afflict(1, 0, /*in=*/true, /*out=*/false,
              [&](Network::Datagram&) { return !job.random.Chance(0.05); });
  job.Work();
  job.Close();
  EXPECT_EQ(job.Diagnose().verdict, "Have rail0 on host1 or rail0 on host0 looked at: loss.");
  EXPECT_THAT(AsText(job.Diagnose()), HasSubstr("cannot tell it from the other end"));
}

TEST(Diagnosis, DoesNotBlameALinkForInjectedFaults) {
  SimulatedJob job(1, 4, {},
                   "loss=5% corrupt=2% rank=1; loss=5% rank=2 direction=in; partition rank=3 "
                   "rail=1 at=100ms for=200ms");
  job.Work();
  job.Close();
  EXPECT_THAT(AsText(job.Diagnose()), HasSubstr("No link is suspected"));
  EXPECT_THAT(AsText(job.Diagnose()), HasSubstr("Faults were injected"));
}

TEST(Diagnosis, SeesRealCorruptionThroughInjectedLoss) {
  SimulatedJob job(1, 4, {}, "loss=5%");
  BreakAtRandom(job, 2, 0, /*kind=*/1);
  job.Work();
  job.Close();
  EXPECT_EQ(job.Diagnose().verdict, "Have rail0 on host2 looked at: corruption.");
  std::filesystem::remove(std::filesystem::directory_iterator(job.folder.path)->path());
  for (const report::Suspect& suspect : job.Diagnose().suspects)
    EXPECT_THAT(suspect.causes, testing::ElementsAre("corruption"));
}

TEST(Diagnosis, NamesAnInterfaceThatNeverWorked) {
  for (const bool out : {false, true}) {
    SimulatedJob job(1, 4);
    job.Afflict(2, 1, /*in=*/true, out, [](Network::Datagram&) { return false; });
    for (int i = 0; i < 8; ++i) job.Work();
    job.Close();
    EXPECT_EQ(job.Diagnose().verdict, "Have rail1 on host2 looked at: outage.");
  }
}

TEST(Diagnosis, FindsABriefFaultInALongJob) {
  SimulatedJob job(1, 4);
  job.Afflict(2, 1, /*in=*/true, /*out=*/false, [&](Network::Datagram&) {
    return job.world.elapsed() > 500ms || !job.random.Chance(0.04);
  });
  for (int i = 0; i < 60; ++i) job.Work();
  job.Close();
  EXPECT_EQ(job.Diagnose().verdict, "Have rail1 on host2 looked at: loss.");
}

TEST(Diagnosis, BlamesTheSwitchWhenAWholeRailIsBad) {
  SimulatedJob job(1, 4);
  const Locator rail = job.nodes[0]->address().locators[1];
  job.world.network().SetFilter([&](Network::Datagram& datagram) {
    return !InSubnet(datagram.to, rail, 16) || !job.random.Chance(0.03);
  });
  for (int i = 0; i < 4; ++i) job.Work();
  job.Close();
  EXPECT_EQ(job.Diagnose().verdict,
            "Have the switch behind rail1 looked at: loss between most hosts.");
}

TEST(Diagnosis, NamesASpineByTheRoutesThatCrossIt) {
  SimulatedJob job(1, 4, {.spines = 4, .hosts_per_leaf = 2});
  job.world.network().fabric().Impair(2, {.loss = 0.02});
  for (int i = 0; i < 10; ++i) job.Work();
  job.Close();
  EXPECT_EQ(job.Diagnose().verdict, "Have the switch port at 10.255.0.2 looked at: loss.");
  report::Topology names;
  ASSERT_TRUE(Ok(names.Read("10.255.0.0/16 spines\n10.255.0.2 spine2")));
  EXPECT_EQ(job.Diagnose(names).verdict, "Have the switch spine2 looked at: loss.");
}

TEST(Diagnosis, NamesASpineThoughEachFlowIsShort) {
  SimulatedJob job(1, 64, {.spines = 4, .hosts_per_leaf = 4});
  job.world.network().fabric().Impair(2, {.loss = 0.02});
  for (int i = 0; i < 3; ++i) job.Work();
  job.Close();
  EXPECT_EQ(job.Diagnose().verdict, "Have the switch port at 10.255.0.2 looked at: loss.");
}

TEST(Diagnosis, BlamesNoOneSpineWhenAllLose) {
  SimulatedJob job(1, 4, {.spines = 4, .hosts_per_leaf = 2});
  for (size_t spine = 0; spine < 4; ++spine)
    job.world.network().fabric().Impair(spine, {.loss = 0.01});
  for (int i = 0; i < 10; ++i) job.Work();
  job.Close();
  EXPECT_EQ(job.Diagnose().verdict,
            "Have the switches between the subnets of rail0 looked at: loss.");
}

TEST(Diagnosis, BlamesNoSpineForABadInterface) {
  SimulatedJob job(1, 4, {.spines = 4, .hosts_per_leaf = 2});
  job.Afflict(3, 0, /*in=*/true, /*out=*/false,
              [&](Network::Datagram&) { return !job.random.Chance(0.02); });
  for (int i = 0; i < 10; ++i) job.Work();
  job.Close();
  EXPECT_EQ(job.Diagnose().verdict, "Have rail0 on host3 looked at: loss.");
}

TEST(Diagnosis, SamplesARailThatSmallMessagesLeaveIdle) {
  SimulatedJob job(1, 3);
  job.Afflict(1, 1, /*in=*/true, /*out=*/false,
              [&](Network::Datagram&) { return !job.random.Chance(0.02); });
  const auto exchange = [&](int rounds) {
    for (int i = 0; i < 6 * rounds; ++i) {
      Node& from = job.nodes[i % 3];
      Node& to = job.nodes[(i + 1 + i / 3 % 2) % 3];
      Request receive = to->StartReceive({});
      ASSERT_TRUE(Ok(from->Send(from.Add(to), {}).status));
      ASSERT_TRUE(Ok(receive.Wait().status));
    }
    job.world.RunFor(3s);
  };
  exchange(5);
  EXPECT_THAT(job.Diagnose().verdict, HasSubstr("not enough traffic to tell for 6 interfaces"));
  exchange(2500);
  EXPECT_EQ(job.Diagnose().verdict, "Have rail1 on host1 looked at: loss.");
}

TEST(Metrics, CountersNeverFallThoughPacketsComeLate) {
  SimulatedJob job(1, 3, {}, "reorder=10%; delay=1500ms at=100ms for=1ms; loss=1%");
  std::map<std::string, uint64_t> last;
  for (int round = 0; round < 12; ++round) {
    job.Work();
    for (const absl::string_view line : absl::StrSplit(AsPrometheus(job.Diagnose()), '\n')) {
      const std::pair<std::string, std::string> sample = absl::StrSplit(line, "} ");
      if (!absl::StrContains(sample.first, "_total{")) continue;
      EXPECT_THAT(sample.first, HasSubstr("job_id="));
      const uint64_t value = std::stoull(sample.second);
      EXPECT_GE(value, std::exchange(last[sample.first], value)) << sample.first;
    }
  }
  EXPECT_TRUE(std::ranges::any_of(last, [](const auto& one) {
    return absl::StrContains(one.first, "missing") && one.second > 0;
  }));
}

TEST(Diagnosis, AClockThatIsAheadDoesNotMakeAStopLookLikeACut) {
  SimulatedJob job(1, 2);
  job.Work();
  const Request receive = job.nodes[0]->StartReceive({}, {job.nodes[0].Add(job.nodes[1])});
  job.world.Pause(1, 20s);
  job.world.RunFor(10s);
  for (const std::string& file : Must(report::ListFolder(job.folder.path))) {
    Statistics statistics = Must(ReadStatistics(file));
    if (statistics.self.rank != 1) continue;
    statistics.written += 5000;
    for (Statistics::Link& link : statistics.links) link.first_heard += 5000;
    ASSERT_TRUE(Ok(WriteStatistics(statistics, job.folder.path)));
  }
  EXPECT_EQ(job.Diagnose().verdict, "The job is stuck. No link is suspected.");
  EXPECT_THAT(AsText(job.Diagnose()), HasSubstr("its file has stopped too"));
}

TEST(Diagnosis, TellsADeadlockFromACutAndFromADeath) {
  SimulatedJob job(1, 3);
  job.Work();
  std::vector<Request> receives;
  for (size_t host = 0; host < 3; ++host)
    receives.push_back(
        job.nodes[host]->StartReceive({}, {job.nodes[host].Add(job.nodes[(host + 1) % 3]), 0, 7}));
  job.world.RunFor(10s);
  std::string text = AsText(job.Diagnose());
  EXPECT_THAT(
      text,
      HasSubstr("deadlock in the program: rank 0 on host0, rank 1 on host1, rank 2 on host2."));
  EXPECT_THAT(text, HasSubstr("from rank 1 on host1 (context 0, tag 0x7). That peer answers"));

  job.world.Pause(1, 10s);
  job.world.RunFor(9s);
  EXPECT_THAT(AsText(job.Diagnose()), HasSubstr("its file has stopped too"));
  EXPECT_TRUE(job.Diagnose().suspects.empty());

  job.world.RunFor(5s);
  job.world.network().SetFilter([](Network::Datagram&) { return false; });
  job.world.RunFor(10s);
  text = AsText(job.Diagnose());
  EXPECT_THAT(text, HasSubstr("the network is the cause"));
  EXPECT_THAT(text, Not(HasSubstr("deadlock")));
}

TEST(Links, CountWhatTheNetworkDid) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(1));
  uint64_t seen = 0;
  pair.world.network().SetFilter([&](Network::Datagram& datagram) {
    if (datagram.bytes.size() < 1000) return true;
    if (++seen == 10) datagram.bytes[500] ^= std::byte{1};
    if (seen == 20) pair.world.network().Send(datagram, pair.world.now(), 50us);
    return seen < 30 || seen > 32;
  });
  ASSERT_TRUE(pair.Delivers(200'000));
  pair.world.RunFor(1s);
  const LinkCounters out = pair.a->links().at(0).counters;
  const LinkStatistics in = pair.b->links().at(0);
  EXPECT_EQ(std::tuple(in.peer, in.state, in.counters.rejected, in.counters.duplicates,
                       in.counters.missing, in.counters.gaps),
            std::tuple(pair.b_to_a, LinkState::kInUse, 1, 1, 4, 2));
  EXPECT_EQ(std::tuple(out.sent, out.lost), std::tuple(in.counters.received + 4, 4));
  ASSERT_TRUE(Ok(pair.a->Close()));
  EXPECT_EQ(pair.b->links().at(0).counters.missing, 4);
  EXPECT_EQ(pair.b->interfaces().at(0).name, "rail0");
}

}  // namespace
}  // namespace holdfast
