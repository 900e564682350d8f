// The simulator as users have it, and the faults that programs can see.

#include "holdfast/simulation.h"

#include <algorithm>
#include <bit>
#include <set>

#include "absl/cleanup/cleanup.h"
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

TEST(Simulation, UnwindsProgramsThatNeverReturn) {
  Job job("kill rank=1 at=1ms");
  int unwound = 0;
  job.simulation.Spawn([&] {
    const absl::Cleanup count = [&] { ++unwound; };
    for (;;) job.simulation.RunFor(1ms);
  });
  job.simulation.Spawn([&] {
    const absl::Cleanup count = [&] { ++unwound; };
    for (;;) static_cast<void>(job.ranks[1].Receive({}));
  });
  EXPECT_TRUE(Is(job.simulation.Join(1s), kTimedOut));
  EXPECT_EQ(unwound, 2);
}

TEST(Simulation, TheSeedOrdersProgramsThatWakeTogether) {
  std::set<std::string> orders;
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    Simulation simulation = Must(Simulation::Open({.seed = seed}));
    std::string order;
    for (const char name : {'a', 'b', 'c'}) simulation.Spawn([&order, name] { order += name; });
    EXPECT_TRUE(Ok(simulation.Join()));
    orders.insert(order);
  }
  EXPECT_EQ(orders.size(), 6U);
}

TEST(Simulation, ATestDecidesEachDatagramsFate) {
  Job job("");
  EXPECT_TRUE(Ok(job.Send(0, 1)));
  std::vector<Fate> fates;
  job.simulation.SetFates([&](const SimulatedDatagram& datagram) {
    if (fates.empty() || !datagram.Holds("message")) return Fate();
    EXPECT_EQ(std::pair(datagram.from, datagram.to), std::pair(size_t{0}, size_t{1}));
    const Fate fate = fates.back();
    fates.pop_back();
    return fate;
  });
  fates = {Fate::Repeat(), Fate::Damage(100), Fate::Cut(20), Fate::Drop()};
  EXPECT_TRUE(Ok(job.Send(0, 1)));
  EXPECT_TRUE(fates.empty());
  job.simulation.RunFor(1s);
  EXPECT_EQ(job.ranks[1].counters().rejected, 2U);
  EXPECT_GE(job.ranks[1].counters().duplicates, 1U);

  job.simulation.SetFates([](const SimulatedDatagram&) { return Fate::Delay(1s); });
  EXPECT_GE(job.TimeToSend(0, 1), 2s);
}

TEST(Simulation, AFuzzersBytesAreFatesUntilTheyRunOut) {
  const std::array<uint8_t, 3> input{0, 6, 4 | 16 << 3};
  const Fates fates = FatesFrom(input.data(), input.size());
  const Buffer bytes(64);
  std::vector<int> copies;
  std::vector<size_t> flipped;
  for (int i = 0; i < 5; ++i) {
    const Fate fate = fates({.bytes = bytes});
    copies.push_back(fate.copies);
    if (fate.flipped_bit) flipped.push_back(*fate.flipped_bit);
  }
  EXPECT_EQ(copies, (std::vector{1, 0, 0, 1, 1}));
  EXPECT_EQ(flipped, std::vector<size_t>{256});
}

TEST(Simulation, FaultsAreSetAndLiftedInMidRun) {
  Job job("");
  EXPECT_TRUE(Ok(job.Send(0, 1)));
  job.simulation.RunFor(1min);
  EXPECT_TRUE(Ok(job.simulation.SetFaults("partition rank=0 for=2s; hold=5s rank=2")));
  Request held = job.ranks[2].StartSend(job.Peer(2, 1), {}, kAcknowledged);
  EXPECT_GT(job.TimeToSend(0, 1), 1900ms);
  EXPECT_TRUE(Is(job.simulation.SetFaults("lose"), kInvalidArgument, "unknown word"));
  EXPECT_TRUE(Ok(job.simulation.SetFaults("")));
  EXPECT_LT(job.TimeToSend(0, 1), 1ms);
  EXPECT_GT(job.ranks[0].counters().injected.dropped, 0U);
  EXPECT_TRUE(Ok(held.Wait().status));
}

TEST(Simulation, TheDigestCoversATransportOfTheUsers) {
  struct Void final : Transport {
    Properties properties() const override {
      return {Must(Address::Resolve("10.9.0.1:1")).locators[0]};
    }
    size_t Send(std::span<const Burst> bursts, Time /*now*/) override {
      size_t count = 0;
      for (const Burst& burst : bursts) count += burst.count();
      return count;
    }
    std::span<const TransportEvent> Receive(Time /*now*/) override { return {}; }
    Time Deadline(Time /*now*/) override { return kNever; }
  };
  const auto digest = [](uint64_t seed) {
    Simulation simulation = Must(Simulation::Open({.seed = seed}));
    Endpoint endpoint =
        Must(simulation.AddHost().OpenEndpoint({.custom_transport = std::make_shared<Void>()}));
    EXPECT_TRUE(Ok(endpoint.Watch(Must(endpoint.AddPeer(Must(Address::Resolve("10.9.0.2:1")))))));
    simulation.RunFor(1s);
    return simulation.digest();
  };
  EXPECT_EQ(digest(1), digest(1));
  EXPECT_NE(digest(1), digest(2));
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

TEST(ProcessFaults, NoCallOfAKilledHostSucceeds) {
  Simulation simulation = Must(Simulation::Open({.faults = "kill rank=0 tag=2 once"}));
  Domain host = simulation.AddHost();
  Endpoint first = Must(host.OpenEndpoint());
  Endpoint second = Must(host.OpenEndpoint());
  const PeerId peer = Must(first.AddPeer(second.address()));
  EXPECT_TRUE(Ok(first.TrySend(peer, {}, {.tag = 1})));
  EXPECT_TRUE(Is(first.TrySend(peer, {}, {.tag = 2}), kClosed));
  EXPECT_TRUE(Is(second.AddPeer(first.address()).status(), kClosed));

  Endpoint restarted = Must(host.OpenEndpoint());
  EXPECT_TRUE(Ok(restarted.TrySend(Must(restarted.AddPeer(restarted.address())), {}, {.tag = 2})));
}

TEST(ProcessFaults, ARuleMayStrikeTheReceiverOfAMessageOfSomeSize) {
  Job job("kill rank=1 direction=in size=100-");
  Buffer buffer(100);
  for (const size_t size : {99, 100}) {
    EXPECT_TRUE(Ok(job.ranks[0].TrySend(job.Peer(0, 1), {buffer.data(), size})));
    static_cast<void>(job.ranks[1].Receive(buffer));
    EXPECT_EQ(job.ranks[1].counters().injected.killed, size - 99);
  }
}

TEST(ProcessFaults, TamperingFlipsOneBitAloudAndSparesCollectives) {
  Job job("tamper=100%");
  for (const auto& [size, tag, bits] : std::vector<std::tuple<size_t, Tag, int>>{
           {8, 0, 1}, {200'000, 1, 1}, {0, 2, 0}, {8, Tag{1} << 31, 0}}) {
    const Buffer sent = Pattern(size);
    Buffer got(size);
    Request send = job.ranks[0].StartSend(job.Peer(0, 1), sent, {.tag = tag});
    EXPECT_TRUE(Ok(job.ranks[1].Receive(got, {.tag = tag}).status));
    Succeeds(send.Wait());
    int flipped = 0;
    for (size_t at = 0; at < size; ++at)
      flipped += std::popcount(static_cast<uint8_t>(sent[at] ^ got[at]));
    EXPECT_EQ(flipped, bits) << size;
  }
  EXPECT_EQ(job.ranks[1].counters().injected.tampered, 2U);
  EXPECT_TRUE(job.Logged("of a message of 200000 bytes with tag 1 from rank 0"));
}

TEST(ProcessFaults, AHoldMayHaveAChanceAndARange) {
  Job job("hold=10ms-20ms chance=50%");
  std::set<Duration> waits;
  for (int i = 0; i < 100; ++i) {
    if (const Duration took = job.TimeToSend(0, 1); took > 1ms) waits.insert(took);
  }
  EXPECT_NEAR(static_cast<double>(waits.size()), 50, 20);
  EXPECT_TRUE(*waits.begin() >= 10ms && *waits.begin() < 12ms);
  EXPECT_TRUE(*waits.rbegin() > 18ms && *waits.rbegin() < 21ms);
}

TEST(ProcessFaults, AllRanksAgreeOnARandomVictim) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    Job job("kill rank=random:0-2 at=1ms", 1, seed);
    job.simulation.RunFor(1s);
    EXPECT_EQ(job.simulation.log().size(), 1U);
  }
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
