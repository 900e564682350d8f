// Many routes, shared bottlenecks, ECN and policers, in virtual time.

#include <list>

#include "base/subnet.h"
#include "tests/support/flows.h"

namespace holdfast {
namespace {

using Datagram = sim::Network::Datagram;

constexpr uint64_t kMegabit = 1'000'000;
// Payload is 94.6% of a full frame.
constexpr double kFull = 0.946;

constexpr sim::NetworkOptions kFourSpines{
    .queue_bytes = 256'000, .spines = 4, .spine_bits_per_second = 100 * kMegabit};

Flows::Outcome Settled(const sim::NetworkOptions& network, size_t senders, Duration time,
                       const std::string& faults = "") {
  Flows flows(network);
  for (size_t sender = 0; sender < senders; ++sender) flows.Add(WithFaults(faults, sender));
  flows.Run(time / 2);
  return flows.Run(time);
}

double ShareOfLossyPaths(Node& node) {
  double share = 0;
  const std::vector<LinkStatistics> links = node->links();
  for (const PathStatistics& path : links.front().paths) share += path.lost > 0 ? path.share : 0;
  return share;
}

TEST(Spraying, FillsEverySpineWithNoResend) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    Flows flows(kFourSpines, seed);
    flows.Add({.encrypt = seed == 3});
    flows.Run(300ms);
    const Flows::Outcome outcome = flows.Run(200ms);
    EXPECT_GT(outcome.megabits, 400 * kFull * 0.95) << seed;
    EXPECT_LT(outcome.resent, 0.001) << seed;
  }
}

TEST(Spraying, DoesNotTakeTheTimeToSendAPacketForAQueue) {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    Flows flows({.spines = 4, .spine_bits_per_second = 50 * kMegabit}, seed);
    flows.Add();
    flows.Run(400ms);
    EXPECT_GT(flows.Run(400ms).megabits, 200 * kFull * 0.85) << seed;
  }
}

// In about half of these, the main path of the acks crosses one of the two.
TEST(Spraying, UsesALossySpineThatIsNeededAndIsNotHeldBackByASlowOne) {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    Flows flows(kFourSpines, seed);
    flows.world.network().fabric().Impair(1, {.bits_per_second = 10 * kMegabit});
    flows.world.network().fabric().Impair(2, {.loss = 0.1});
    flows.Add();
    flows.Run(400ms);
    EXPECT_GT(flows.Run(200ms).megabits, 260) << seed;
  }
}

TEST(Spraying, LeavesASpineThatIsCutAndTakesItBack) {
  Flows flows(kFourSpines);
  flows.Add();
  flows.Run(300ms);
  for (size_t spine = 0; spine < 4; ++spine) {
    flows.world.network().fabric().Impair(spine, {.loss = 1});
    EXPECT_GT(flows.Run(200ms).megabits, 220) << spine;
    EXPECT_LT(flows.longest_stall(), 25ms) << spine;
    flows.world.network().fabric().Impair(spine, {});
    flows.Run(300ms);
  }
  EXPECT_GT(flows.Run(200ms).megabits, 400 * kFull * 0.95);
}

TEST(Spraying, AvoidsLossySpinesThatAreNotNeededAndCountsTheirLosses) {
  Flows flows(
      {.bits_per_second = 200 * kMegabit, .spines = 4, .spine_bits_per_second = 4000 * kMegabit});
  for (size_t spine = 0; spine < 4; ++spine)
    flows.world.network().fabric().Impair(spine, {.loss = 0.05});
  Node& sender = flows.Add();
  EXPECT_GT(flows.Run(100ms).resent, 0.03);
  EXPECT_GT(ShareOfLossyPaths(sender), 0.5);
  flows.world.network().fabric().Impair(3, {});
  flows.Run(1s);
  EXPECT_LT(flows.Run(300ms).resent, 0.005);
}

TEST(Spraying, SendsNoDataByOtherPortsWhereThereIsOneRoute) {
  Flows flows({.bits_per_second = 200 * kMegabit, .queue_bytes = 256'000});
  const Node& sender = flows.Add();
  flows.Run(300ms);
  size_t elsewhere = 0;
  size_t all = 0;
  flows.world.network().SetFilter([&](Datagram& datagram) {
    if (datagram.from != sender.locator() && datagram.from != flows.sink.locator()) ++elsewhere;
    return ++all > 0;
  });
  EXPECT_GT(flows.Run(500ms).megabits, 200 * kFull * 0.99);
  EXPECT_GT(elsewhere, 0U) << "scouts";
  EXPECT_LT(elsewhere, all / 200);
}

TEST(Spraying, GoesOnWhereAFirewallAdmitsOnlyThePeersOwnPort) {
  Flows flows(kFourSpines);
  flows.Add();
  flows.world.network().SetFilter([&](Datagram& datagram) {
    return datagram.to == flows.sink.locator() ||
           !SameHostAddress(datagram.to, flows.sink.locator());
  });
  flows.Run(400ms);
  const Flows::Outcome outcome = flows.Run(200ms);
  EXPECT_GT(outcome.megabits, 200 * kFull);
  EXPECT_EQ(outcome.resent, 0);
}

// Every host sends 64 KiB to every other, eight at a time.
TEST(ShortTransfers, EvenOutOverTheRoutesAndDoNotStarveEachOther) {
  constexpr size_t kHosts = 48;
  sim::World world(1, {.bits_per_second = 1000 * kMegabit,
                       .queue_bytes = 512 << 10,
                       .mark_bytes = 64 << 10,
                       .spines = 8,
                       .hosts_per_leaf = 16});
  std::deque<Node> nodes;
  while (nodes.size() < kHosts) nodes.emplace_back(world);
  Buffer message(64 << 10);
  std::vector<Request> receives;
  std::vector<std::list<std::pair<Time, Request>>> sends(kHosts);
  std::vector<size_t> posted(kHosts);
  Duration slowest{};
  for (size_t left = kHosts * (kHosts - 1); left > 0; world.RunFor(200us)) {
    for (size_t host = 0; host < kHosts; ++host) {
      left -= sends[host].remove_if([&](auto& send) {
        slowest = std::max(slowest, world.now() - send.first);
        return send.second.WaitFor({});
      });
      while (sends[host].size() < 8 && posted[host] + 1 < kHosts) {
        Node& to = nodes[(host + ++posted[host] * 37) % kHosts];
        receives.push_back(to->StartReceive(message, {to.Add(nodes[host])}));
        sends[host].emplace_back(world.now(),
                                 nodes[host]->StartSend(nodes[host].Add(to), message,
                                                        {.level = CompletionLevel::kAcknowledged}));
      }
    }
  }
  EXPECT_LT(slowest, 30ms) << "an even share would take 8 ms";
  size_t moved = 0;
  for (size_t host = 0; host < kHosts; ++host) {
    for (const LinkStatistics& link : nodes[host]->links())
      moved += !link.paths.empty() && link.paths.front().share == 0 ? 1 : 0;
    world.Kill(host);
  }
  EXPECT_GT(moved, kHosts * kHosts / 20);
}

TEST(Dialing, ThroughAFabricWithDeadSpinesSoonFindsALiveOne) {
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    Pair pair({}, seed, {.spines = 8});
    pair.world.network().fabric().Impair(0, {.loss = 1});
    pair.world.network().fabric().Impair(1, {.loss = 1});
    ASSERT_TRUE(pair.Delivers(8));
    EXPECT_LT(pair.world.elapsed(), 14ms) << seed;
  }
}

TEST(Faults, ToOnePathSpareTheOthers) {
  size_t struck = 0;
  for (int path = 1; path <= 4; ++path) {
    Pair pair(WithFaults("drop kind=data path=" + std::to_string(path) + "/4"));
    Request send = pair.a->StartSend(pair.a_to_b, {}, {.level = CompletionLevel::kAcknowledged});
    pair.world.RunFor(1ms);
    struck += pair.a->counters().injected.dropped > 0 ? 1 : 0;
    pair.world.Kill(0);
  }
  EXPECT_EQ(struck, 1U);
}

TEST(Ecn, KeepsAQueueThatMarksFromOverflowing) {
  for (const size_t senders : {1, 8}) {
    const Flows::Outcome outcome =
        Settled({.bits_per_second = 1000 * kMegabit, .queue_bytes = 48'000, .mark_bytes = 16'000},
                senders, 100ms);
    EXPECT_GT(outcome.megabits, 1000 * kFull * 0.97) << senders;
    EXPECT_EQ(outcome.overflowed, 0) << senders;
  }
}

TEST(Ecn, StopsWhereAPathClearsOrDropsIt) {
  for (const bool drops : {false, true}) {
    Flows flows({.bits_per_second = 200 * kMegabit});
    flows.Add();
    size_t capable = 0;
    flows.world.network().SetFilter([&](Datagram& datagram) {
      const bool was = std::exchange(datagram.ecn, Ecn::kNone) != Ecn::kNone;
      capable += was ? 1 : 0;
      return !(was && drops);
    });
    flows.Run(1s);
    EXPECT_GT(std::exchange(capable, 0), 0U);
    EXPECT_GT(flows.Run(1s).megabits, 200 * kFull * 0.9) << drops;
    EXPECT_LT(capable, 200U) << drops;
  }
}

TEST(Bottlenecks, ThatShowOnlyAsLossCostFewResends) {
  constexpr uint64_t kRate = 500 * kMegabit;
  for (const sim::NetworkOptions& network :
       {sim::NetworkOptions{.bits_per_second = kRate, .queue_bytes = 20'000},
        {.policed_bits_per_second = kRate}}) {
    for (const size_t senders : {1, 8}) {
      const Flows::Outcome outcome = Settled(network, senders, 400ms);
      EXPECT_GT(outcome.megabits, 500 * 0.85) << network.queue_bytes << " " << senders;
      EXPECT_LT(outcome.resent, 0.03) << network.queue_bytes << " " << senders;
    }
  }
}

TEST(Bottlenecks, APolicerIsToldFromTheRandomLossBesideIt) {
  const Flows::Outcome outcome =
      Settled({.policed_bits_per_second = 200 * kMegabit}, 1, 1s, "loss=2%");
  EXPECT_GT(outcome.megabits, 200 * 0.85);
  EXPECT_LT(outcome.overflowed, 0.02);
}

TEST(Bottlenecks, ASlowPolicerIsFoundWithFewPackets) {
  Pair pair({}, 1, {.bits_per_second = 200 * kMegabit, .policed_bits_per_second = 5 * kMegabit});
  ASSERT_TRUE(pair.Delivers(300'000));
  EXPECT_LT(pair.a->counters().resent, 250U);
}

TEST(Bottlenecks, HeavyRandomLossOnASlowLinkIsNotTakenForOne) {
  for (const char* faults : {"loss=10%", "loss=30%"})
    EXPECT_GT(Settled({.bits_per_second = 100 * kMegabit}, 1, 1s, faults).megabits, 88) << faults;
}

TEST(Bottlenecks, AProgramsPausesAreNotTakenForOne) {
  for (const size_t size : {100'000, 200'000, 500'000}) {
    Pair pair(WithFaults("loss=5%"), 1, {.latency = 50us});
    for (int message = 0; message < 24; ++message) {
      const Time began = pair.world.now();
      ASSERT_TRUE(pair.Delivers(size));
      ASSERT_LT(pair.world.now() - began, 5ms) << size << " " << message;
      pair.world.RunFor(1s);
    }
  }
}

TEST(Bottlenecks, ASpellOfLossIsNotTakenForOne) {
  for (const char* spell : {"loss=60% at=10ms for=30ms", "loss=20% at=10ms for=5ms",
                            "blackhole=600 at=10ms for=30ms"}) {
    Pair pair(WithFaults(spell), 1, {.latency = 50us, .bits_per_second = 2000 * kMegabit});
    while (pair.world.elapsed() < 80ms) ASSERT_TRUE(pair.Delivers(1'000'000));
    const Time began = pair.world.now();
    ASSERT_TRUE(pair.Delivers(1'000'000));
    EXPECT_LT(pair.world.now() - began, 5500us) << spell;
  }
}

TEST(Bottlenecks, AreSharedEvenlyByFlowsThatComeOneAfterAnother) {
  for (const Duration latency : {Duration(10us), Duration(5ms)}) {
    Flows flows({.latency = latency, .bits_per_second = 100 * kMegabit, .queue_bytes = 512'000});
    for (int flow = 0; flow < 8; ++flow) {
      flows.Add();
      flows.Run(150ms);
    }
    flows.Run(1s);
    const Flows::Outcome outcome = flows.Run(2s);
    EXPECT_GT(outcome.fairness, 0.95) << latency.count();
    EXPECT_EQ(outcome.overflowed, 0) << latency.count();
  }
}

TEST(Incast, IntoOneSwitchPortCostsFewResends) {
  const Flows::Outcome outcome =
      Settled({.bits_per_second = 200 * kMegabit, .queue_bytes = 256'000}, 64, 1s);
  EXPECT_GT(outcome.megabits, 200 * 0.85);
  EXPECT_LT(outcome.resent, 0.03);
}

TEST(Incast, IntoAShallowQueueDoesNotTakeItsLossForRandom) {
  const Flows::Outcome outcome =
      Settled({.bits_per_second = 1000 * kMegabit, .queue_bytes = 32'768}, 32, 300ms);
  EXPECT_GT(outcome.megabits, 1000 * 0.85);
  EXPECT_LT(outcome.resent, 0.05);
}

TEST(Incast, FillsARouteThatHasGrownLonger) {
  Flows flows({.bits_per_second = 400 * kMegabit, .receive_buffer = 212'992});
  for (int sender = 0; sender < 32; ++sender) flows.Add();
  flows.Run(50ms);
  flows.world.network().Reroute(4ms);
  flows.Run(1s);
  EXPECT_GT(flows.Run(300ms).megabits, 400 * 0.85);
}

TEST(Incast, IntoASlowProcessorOverflowsNothing) {
  const Flows::Outcome outcome =
      Settled({.receive_buffer = 400'000, .time_per_datagram = 20us}, 16, 300ms);
  EXPECT_EQ(outcome.overflowed, 0);
  EXPECT_GT(outcome.megabits, 0.85 * 1433 * 8 / 20);
}

TEST(Routes, ThatGrowLongerAreFilledAgain) {
  for (const auto& [before, after] : {std::pair<Duration, Duration>(5ms, 7ms), {500us, 900us}}) {
    Flows flows({.latency = before, .bits_per_second = 200 * kMegabit});
    flows.Add();
    flows.Run(40 * before);
    flows.world.network().Reroute(after);
    flows.Run(1s);
    EXPECT_GT(flows.Run(1s).megabits, 200 * kFull * 0.95) << after.count();
  }
}

}  // namespace
}  // namespace holdfast
