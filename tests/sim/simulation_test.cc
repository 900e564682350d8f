// The simulator as users have it, and the faults that programs can see.

#include "holdfast/simulation.h"

#include <algorithm>

#include "tests/support/support.h"

namespace holdfast {

namespace {

using enum StatusCode;

constexpr SendOptions kAcknowledged{.level = CompletionLevel::kAcknowledged};

// Three ranks that know each other.
struct Job {
  explicit Job(const std::string& faults, size_t rails = 1, uint64_t seed = 1)
      : simulation(Must(Simulation::Open({.seed = seed, .faults = faults}))) {
    for (int rank = 0; rank < 3; ++rank)
      ranks.push_back(Must(simulation.AddHost(rails).OpenEndpoint()));
  }

  PeerId Peer(size_t from, size_t to) {
    return Must(ranks[from].AddPeer(Must(Address::FromBytes(ranks[to].address().ToBytes()))));
  }
  Status Send(size_t from, size_t to) {
    return ranks[from].Send(Peer(from, to), {}, kAcknowledged).status;
  }
  Duration TimeToSend(size_t from, size_t to) {
    const Duration before = simulation.elapsed();
    EXPECT_TRUE(Ok(Send(from, to)));
    return simulation.elapsed() - before;
  }
  bool Logged(const std::string& part) const {
    return std::any_of(
        simulation.log().begin(), simulation.log().end(),
        [&](const std::string& line) { return line.find(part) != std::string::npos; });
  }

  Simulation simulation;
  std::vector<Endpoint> ranks;
};

uint64_t PassATokenRound(uint64_t seed) {
  Job job("loss=30% reorder=10%", 2, seed);
  for (size_t rank = 0; rank < 3; ++rank) {
    job.simulation.Spawn([&job, rank] {
      std::array<size_t, 1> token{};
      for (size_t lap = 0; lap < 20; ++lap) {
        if (rank > 0 || lap > 0) {
          ASSERT_TRUE(Ok(job.ranks[rank].Receive(token).status));
        }
        EXPECT_EQ(token[0]++, 3 * lap + rank);
        job.simulation.RunFor(1s);
        ASSERT_TRUE(Ok(job.ranks[rank].Send(job.Peer(rank, (rank + 1) % 3), token).status));
      }
    });
  }
  EXPECT_TRUE(Ok(job.simulation.Join()));
  EXPECT_GE(job.simulation.elapsed(), 60s);
  return job.simulation.digest();
}

TEST(Simulation, BlockingProgramsReplayFromASeed) {
  EXPECT_EQ(PassATokenRound(1), PassATokenRound(1));
  EXPECT_NE(PassATokenRound(1), PassATokenRound(2));
}

TEST(Simulation, NamesADeadlockAndEndsIt) {
  Job job("");
  Status outcome;
  job.simulation.Spawn([&] { outcome = job.ranks[2].Receive({}).status; });
  EXPECT_TRUE(Is(job.simulation.Join(kForever), kTimedOut, "host2"));
  EXPECT_TRUE(Is(outcome, kClosed));
}

TEST(Simulation, EndsAProgramThatPollsInVain) {
  Job job("");
  job.simulation.Spawn([&] {
    for (Request receive = job.ranks[1].StartReceive({}); !receive.WaitFor({});)
      job.simulation.RunFor(1ms);
  });
  EXPECT_TRUE(Is(job.simulation.Join(1s), kTimedOut, "host1"));
}

TEST(Simulation, APauseStopsAProgramThatOnlySends) {
  for (const char* when : {"message=2", "at=500us"}) {
    Job job(std::string("kill rank=5 at=1ms; pause=1s rank=0 ") + when);
    job.simulation.Spawn([&] {
      for (int i = 0; i < 2; ++i, job.simulation.RunFor(1ms))
        EXPECT_TRUE(Ok(job.ranks[0].TrySend(job.Peer(0, 1), {})));
      EXPECT_GT(job.simulation.elapsed(), 1s);
    });
    for (const bool late : {false, true}) {
      EXPECT_TRUE(Ok(job.ranks[1].Receive({}).status));
      EXPECT_EQ(job.simulation.elapsed() > 1s, late) << when;
    }
    EXPECT_TRUE(Ok(job.simulation.Join()));
    EXPECT_EQ(job.simulation.RulesThatNeverFired(), std::vector<std::string>{"kill rank=5 at=1ms"});
  }
}

TEST(Simulation, RefusesBadArguments) {
  EXPECT_TRUE(Is(Simulation::Open({.faults = "loss=5"}).status(), kInvalidArgument, "percentage"));
  EXPECT_TRUE(Is(Simulation::Open({.bits_per_second = 0}).status(), kInvalidArgument));
  EXPECT_TRUE(Is(Job("").simulation.Kill(3), kInvalidArgument, "no host 3"));
  EXPECT_TRUE(Is(Simulation::Open({.queue_bytes = 1}).status(), kInvalidArgument, "queue_bytes"));
  EXPECT_TRUE(
      Is(Simulation::Open({.hosts_per_leaf = 0}).status(), kInvalidArgument, "hosts_per_leaf"));
  Simulation fabric = Must(Simulation::Open({.spines = 2}));
  EXPECT_TRUE(Is(fabric.Impair(2, {}), kInvalidArgument, "no spine 2"));
  EXPECT_TRUE(Is(fabric.Impair(1, {.loss = 5}), kInvalidArgument, "from 0 to 1"));
  EXPECT_TRUE(Is(fabric.Reroute(-1s), kInvalidArgument, "latency"));
}

TEST(ProcessFaults, AKillAtTheNthMessageStopsThatMessage) {
  Job job("kill rank=1 peer=0 message=3");
  for (const size_t to : {0, 2, 2, 0}) EXPECT_TRUE(Ok(job.Send(1, to)));
  EXPECT_TRUE(Is(job.Send(1, 0), kClosed, "killed"));
  EXPECT_TRUE(job.Logged(
      "rank 1 on host1 at 10.0.0.2:40000: injected fault 'kill rank=1 peer=0 message=3'"));
  const Selector from_one{job.Peer(0, 1)};
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Ok(job.ranks[0].Receive({}, from_one).status));
  EXPECT_TRUE(Is(job.ranks[0].Receive({}, from_one).status, kPeerLost, "rank 1 on host1"));
}

TEST(ProcessFaults, AKillAtATimeNeedsNoCall) {
  Job job("kill host=host2 at=1h");
  job.simulation.RunFor(59min);
  EXPECT_TRUE(Ok(job.Send(0, 2)));
  job.simulation.RunFor(2min);
  EXPECT_TRUE(Is(job.Send(0, 2), kPeerLost));
  EXPECT_TRUE(Ok(job.Send(0, 1)));
}

TEST(ProcessFaults, APauseRepeats) {
  Job job("pause=2s rank=1 every=10s");
  for (int round = 1; round <= 3; ++round) {
    EXPECT_LT(job.TimeToSend(0, 1), 1ms);
    job.simulation.RunFor(round * 10s + 500ms - job.simulation.elapsed());
    EXPECT_NEAR(std::chrono::duration<double>(job.TimeToSend(0, 1)).count(), 1.5, 0.01);
  }
  EXPECT_EQ(job.ranks[1].counters().injected.paused, 3U);
}

TEST(ProcessFaults, AFailedPeerIsLostOnBothSidesAndAlone) {
  Job job("fail rank=0 peer=2 at=1s");
  for (const size_t to : {1, 2}) EXPECT_TRUE(Ok(job.Send(0, to)));
  EXPECT_TRUE(Is(job.ranks[2].Receive({}, {job.Peer(2, 0), 0, 9}).status, kPeerLost));
  EXPECT_TRUE(Is(job.Send(0, 2), kPeerLost, "injected"));
  EXPECT_TRUE(Ok(job.Send(0, 1)));
}

TEST(ProcessFaults, AHeldSenderLosesAWildcardRaceAndKeepsItsOwnOrder) {
  for (const bool held : {false, true}) {
    Job job(held ? "hold=50ms rank=1 message=1" : "");
    for (const Tag tag : {1, 2})
      EXPECT_TRUE(Ok(job.ranks[1].TrySend(job.Peer(1, 0), {}, {.tag = tag})));
    job.simulation.RunFor(10ms);
    EXPECT_TRUE(Ok(job.ranks[2].TrySend(job.Peer(2, 0), {}, {.tag = 3})));
    std::vector<Tag> order(3);
    for (Tag& tag : order) tag = job.ranks[0].Receive({}, {.ignore = kIgnoreWholeTag}).message.tag;
    EXPECT_EQ(order, (held ? std::vector<Tag>{3, 1, 2} : std::vector<Tag>{1, 2, 3}));
  }
}

TEST(ProcessFaults, CancellingAHeldMessageFreesThoseBehindIt) {
  Job job("hold=1s rank=1 message=1");
  Request held = job.ranks[1].StartSend(job.Peer(1, 0), {}, kAcknowledged);
  job.simulation.RunFor(10ms);
  EXPECT_TRUE(held.Cancel());
  EXPECT_LT(job.TimeToSend(1, 0), 1ms);
}

TEST(DatagramFaults, APartitionCutsOnePairBothWays) {
  Job job("partition rank=0 peer=1 for=5s");
  EXPECT_LT(job.TimeToSend(0, 2), 1ms);
  EXPECT_LT(job.TimeToSend(2, 1), 1ms);
  EXPECT_GT(job.TimeToSend(1, 0), 4900ms);
}

TEST(DatagramFaults, AKindPicksItsFrames) {
  Job job("drop kind=hello packet=1-2; drop kind=message packet=1; drop kind=bulk");
  EXPECT_TRUE(Ok(job.Send(0, 1)));
  EXPECT_EQ(job.ranks[0].counters().injected.dropped, 3U);
}

TEST(Faults, ARuleThatNeverFiredIsLoggedWhereItWasAimed) {
  Job job("kill rank=0 message=100; drop rank=0 packet=1; drop rank=1");
  EXPECT_TRUE(Ok(job.Send(0, 2)));
  EXPECT_TRUE(Ok(job.ranks[0].Close()));
  EXPECT_EQ(job.simulation.log().size(), 1U);
  EXPECT_TRUE(job.Logged("the fault rule 'kill rank=0 message=100' never fired"));
}

}  // namespace

}  // namespace holdfast
