// Firewalls, NAT, and addresses that change under a connection.

#include <gmock/gmock.h>

#include <deque>

#include "tests/support/simulated.h"
#include "wire/datagram_kinds.h"

namespace holdfast {
namespace {

using enum StatusCode;
using Datagram = sim::Network::Datagram;

constexpr SendOptions kAcked{.level = CompletionLevel::kAcknowledged};

EndpointOptions InAJob() { return {.trust_icmp = false}; }

// How long a message takes, from `a` to a receive that names no peer.
Duration TimeToDeliver(sim::World& world, Node& from, Node& to, size_t size = 100'000) {
  const Time start = world.now();
  const Buffer sent = Pattern(size);
  Buffer got(size);
  Request receive = to->StartReceive(got);
  EXPECT_TRUE(Ok(from->Send(from.Add(to), sent, kAcked).status));
  EXPECT_TRUE(Ok(receive.Wait().status));
  EXPECT_TRUE(got == sent);
  return world.now() - start;
}

Duration TimeToDeliver(Pair& pair) { return TimeToDeliver(pair.world, pair.a, pair.b); }

TEST(Rejecting, OnlyStallsAJobAtFirstContactOrLater) {
  Pair pair(InAJob());
  for (int round = 0; round < 2; ++round) {
    pair.world.network().site().Reject(pair.b.locator(), pair.world.now() + 3s);
    const Duration took = TimeToDeliver(pair);
    EXPECT_TRUE(took >= 3s && took < 3200ms) << took.count();
  }
  EXPECT_THAT(pair.world.log(), testing::IsEmpty());
}

TEST(Rejecting, EndsAConnectionThatTrustsIcmp) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(8));
  pair.world.network().site().Reject(pair.b.locator(), pair.world.now() + 3s);
  EXPECT_TRUE(Is(pair.a->Send(pair.a_to_b, {}, kAcked).status, kPeerLost, "nothing listens"));
}

TEST(Rejecting, InAJobAKilledPeerIsLostAtTheTimeout) {
  Pair pair({.peer_timeout = 20s, .trust_icmp = false});
  ASSERT_TRUE(pair.Delivers(8));
  pair.world.Kill(1);
  EXPECT_TRUE(Is(pair.a->Send(pair.a_to_b, {}, kAcked).status, kPeerLost,
                 "silent for 20s (last error: Connection refused)"));
}

TEST(Rejecting, InAJobAReceiveFromARankThatFinishedUnmetNeverFails) {
  Pair pair({.peer_timeout = 20s, .trust_icmp = false});
  ASSERT_TRUE(Ok(pair.b->Close()));
  Request receive = pair.a->StartReceive({}, {pair.a_to_b});
  EXPECT_FALSE(receive.WaitFor(5min));
  EXPECT_TRUE(receive.Cancel());
  EXPECT_TRUE(Ok(pair.a->Close()));
  EXPECT_THAT(pair.world.log(), testing::IsEmpty());
}

TEST(Rejecting, AClosingRankStaysForAPeerThatCannotHearItsAcks) {
  Pair pair(InAJob());
  ASSERT_TRUE(pair.Delivers(8));
  pair.world.RunFor(1s);
  // All is rejected at host 0, but what leaves from its first port.
  const Time heals = pair.world.now() + 3s;
  pair.world.network().SetFilter([&](Datagram& datagram) {
    if (datagram.to != pair.a.locator() && datagram.from == pair.a.locator()) return true;
    if (pair.world.now() < heals)
      pair.world.network().site().Reject(pair.a.locator(), pair.world.now() + 12us);
    return true;
  });
  Request send = pair.a->StartSend(pair.a_to_b, {}, kAcked);
  ASSERT_TRUE(Ok(pair.b->Receive({}).status));
  EXPECT_TRUE(Ok(pair.b->Close()));
  EXPECT_GE(pair.world.now(), heals);
  const std::optional<Completion> sent = send.WaitFor(1s);
  EXPECT_TRUE(sent && Ok(sent->status));
}

// Makes an address lead to another endpoint, as when two hosts have it or NAT has given it away.
void Divert(sim::World& world, const Locator& address, const Node& usurper, Time until) {
  world.network().SetFilter([&world, address, there = usurper.locator(), until](Datagram& one) {
    if (one.to == address && world.now() < until) one.to = there;
    if (one.from == there) one.from = address;
    return true;
  });
}

TEST(AnotherEndpoint, OnlyStallsAJobAtFirstContactOrLater) {
  Pair pair(InAJob());
  const Node usurper(pair.world, InAJob());
  for (int round = 0; round < 2; ++round) {
    Divert(pair.world, pair.b.locator(), usurper, pair.world.now() + 3s);
    const Duration took = TimeToDeliver(pair);
    EXPECT_TRUE(took >= 3s && took < 3200ms) << took.count();
  }
}

TEST(AnotherEndpoint, AtThePeersLikeliestAddressDoesNotKeepTheOthersFromBeingTried) {
  sim::World world(1);
  Node a(world);
  Node b(world.AddHost({"10.0.0.2", "10.9.0.2"}));
  const Node usurper(world);
  Divert(world, b.locator(), usurper, kNever);
  EXPECT_LT(TimeToDeliver(world, a, b), 100ms);
}

TEST(NoWay, IsExplainedWithinTenSeconds) {
  for (const auto& [rejects, expected] :
       {std::pair(false, "(no answer). A firewall probably drops UDP"),
        {true,
         "(Connection refused). Its process has ended, or a firewall on its host rejects UDP"}}) {
    sim::World world(1);
    world.SetJobFaults("");
    Node a(world, InAJob());
    Node b(world, InAJob());
    rejects ? world.network().site().Reject(b.locator(), kNever)
            : world.network().site().SetAbsent(b.locator(), true);
    Request send = a->StartSend(a.Add(b), {}, kAcked);
    EXPECT_FALSE(send.WaitFor(9s));
    EXPECT_THAT(
        world.log(),
        testing::ElementsAre(testing::HasSubstr(
            std::string(
                "rank 0 on host0 at 10.0.0.1:40000: peer rank 1 on host1 at 10.0.0.2:40000 has not "
                "answered in 8s; still trying UDP from rail0 10.0.0.1:40000 to 10.0.0.2:40000 ") +
            expected)));
    EXPECT_TRUE(send.Cancel());
  }
}

TEST(NoWay, APeerOfAnotherFamilyIsReachedOnceThisHostHasOne) {
  sim::World world(1);
  Node a(world);
  Node b(world.AddHost({"[fd00::2]"}));
  Request send = a->StartSend(a.Add(b), {}, kAcked);
  EXPECT_FALSE(send.WaitFor(9s));
  EXPECT_EQ(CountLogged(world, "none of its addresses ([fd00::2]:40000) can be reached"), 1U);
  world.Readdress(0, 1, "[fd00::1]");
  EXPECT_TRUE(Ok(send.Wait().status));
}

class Forgetting : public testing::TestWithParam<std::tuple<bool, bool>> {};
INSTANTIATE_TEST_SUITE_P(, Forgetting, testing::Combine(testing::Bool(), testing::Bool()));

TEST_P(Forgetting, DelaysAMessageFromOutsideByOneIntervalAtMost) {
  const auto [translates, encrypt] = GetParam();
  Pair pair({.encrypt = encrypt}, 1, {.forgetful = true});
  pair.world.network().site().Protect(pair.b.locator(), {300ms, translates});
  ASSERT_TRUE(pair.Delivers(8));
  for (const Duration idle : {Duration(5500ms), Duration(1h), Duration(700ms)}) {
    pair.world.RunFor(idle);
    EXPECT_LT(TimeToDeliver(pair), 1100ms);
    pair.world.RunFor(idle);
    EXPECT_LT(TimeToDeliver(pair.world, pair.b, pair.a), 20ms);
  }
}

TEST(KeepAlives, AreFewEvenAtAHubWhoseSpokesHaveOnePeerEach) {
  sim::World world(1, {.forgetful = true});
  Node hub(world);
  std::deque<Node> spokes;
  while (spokes.size() < 100) TimeToDeliver(world, spokes.emplace_back(world), hub, 8);
  world.RunFor(1min);
  const Counters before = hub->counters();
  world.RunFor(1min);
  const Counters after = hub->counters();
  for (const uint64_t count : {after.sent - before.sent, after.received - before.received})
    EXPECT_TRUE(count >= 500 && count <= 800) << count;
}

TEST(KeepAlives, ComeOftenAgainOnceTheCrowdHasGone) {
  sim::World world(1, {.forgetful = true});
  Node hub(world);
  std::deque<Node> spokes;
  while (spokes.size() < 100) TimeToDeliver(world, spokes.emplace_back(world), hub, 8);
  world.RunFor(1min);
  while (spokes.size() > 1) spokes.pop_back();
  world.RunFor(1min);
  const uint64_t before = hub->counters().received;
  world.RunFor(1min);
  EXPECT_GE(hub->counters().received - before, 60U);
}

TEST(KeepAlives, NeitherShowAPeerAliveNorFindItDead) {
  Pair deaf({.peer_timeout = 5s}, 1, {.forgetful = true});
  ASSERT_TRUE(deaf.Delivers(8));
  deaf.world.RunFor(1s);
  deaf.world.network().SetFilter(
      [&](Datagram& datagram) { return datagram.to != deaf.b.locator(); });
  EXPECT_TRUE(Is(deaf.a->Send(deaf.a_to_b, {}, kAcked).status, kPeerLost, "silent for 5s"));

  Pair idle({}, 1, {.forgetful = true});
  ASSERT_TRUE(idle.Delivers(8));
  idle.world.RunFor(1s);
  idle.world.network().site().Reject(idle.b.locator(), idle.world.now() + 1min);
  idle.world.RunFor(1min);
  EXPECT_TRUE(idle.Delivers(8));
}

TEST(Moving, APacketFromElsewhereRedirectsNothingUntilThatPlaceAnswers) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(8));
  const Locator elsewhere = Must(Address::Resolve("10.9.9.9:1")).locators.front();
  int forged = 0;
  uint32_t kinds_sent_there = 0;
  pair.world.network().SetFilter([&](Datagram& datagram) {
    if (datagram.from == pair.b.locator() && ++forged < 20) datagram.from = elsewhere;
    if (datagram.to == elsewhere) kinds_sent_there |= KindsOf(datagram.bytes);
    return true;
  });
  EXPECT_TRUE(pair.Delivers(1'000'000));
  pair.world.RunFor(10s);
  EXPECT_EQ(kinds_sent_there, kProbeKind);
  EXPECT_EQ(Must(pair.a->PeerAddress(pair.a_to_b)).locators.front(), pair.b.locator());
}

TEST(Moving, ARailThatMovedFallsBackOnThePublishedAddress) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(8));
  const Locator outside = Must(Address::Resolve("10.9.9.9:1")).locators.front();
  pair.world.network().SetFilter([&](Datagram& datagram) {
    if (datagram.from == pair.b.locator()) datagram.from = outside;
    if (datagram.to == outside) datagram.to = pair.b.locator();
    return true;
  });
  ASSERT_TRUE(pair.Delivers(100'000));
  pair.world.RunFor(1s);
  ASSERT_EQ(Must(pair.a->PeerAddress(pair.a_to_b)).locators.front(), outside);
  pair.world.network().site().SetAbsent(outside, true);
  pair.Heal();
  EXPECT_LT(TimeToDeliver(pair), 50ms);
}

class Renumbering : public testing::TestWithParam<std::tuple<size_t, bool>> {};
INSTANTIATE_TEST_SUITE_P(, Renumbering, testing::Combine(testing::Values(0, 1), testing::Bool()));

TEST_P(Renumbering, OfTheOnlyRailIsFollowedAgainAndAgain) {
  const auto [host, sources] = GetParam();
  Pair pair({}, 1, {.reports_sources = sources});
  ASSERT_TRUE(pair.Delivers(8));
  for (size_t round = 0; round < 40; ++round) {
    if (round % 2 == 0) {
      pair.world.Readdress(host, 0, "");
      pair.world.RunFor(100ms);
    }
    pair.world.Readdress(host, 0, sim::World::AddressOf(10 + round, 0));
    EXPECT_LT(TimeToDeliver(pair), 100ms) << round;
  }
  Node& moved = host == 0 ? pair.a : pair.b;
  EXPECT_EQ(moved->interfaces().size(), 1U);
  EXPECT_THAT(moved.locator().ToString(), testing::StartsWith(sim::World::AddressOf(49, 0)));
}

TEST(Moving, ALinkThatAppearsLaterBecomesARail) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(8));
  for (size_t host = 0; host < 2; ++host) {
    pair.world.Readdress(host, 1, sim::World::AddressOf(host, 1));
    pair.world.RunFor(1s);
  }
  ASSERT_TRUE(pair.Delivers(8'000'000));
  const auto second = [](const LinkStatistics& link) {
    return link.interface == 1 && link.peer_interface == 1;
  };
  const std::vector<LinkStatistics> links = pair.a->links();
  ASSERT_TRUE(std::ranges::any_of(links, second));
  EXPECT_GT(std::ranges::find_if(links, second)->counters.sent_bytes, 2'000'000U);
  pair.world.Readdress(1, 0, "");
  EXPECT_LT(TimeToDeliver(pair), 50ms);
}

TEST(Moving, AnAddressMayChangeAtEachStepOfTheHandshake) {
  for (const uint32_t step : {kHelloKind, kChallengeKind, kConfirmKind, kWelcomeKind}) {
    Pair pair;
    bool reached = false;
    pair.world.network().SetFilter([&](Datagram& datagram) {
      reached = reached || KindsOf(datagram.bytes) == step;
      return !reached;
    });
    Request send = pair.a->StartSend(pair.a_to_b, {}, kAcked);
    ASSERT_TRUE(pair.world.RunUntil([&] { return reached; }, 1s));
    pair.world.Readdress(0, 0, "");
    pair.world.Readdress(0, 1, "10.0.0.77");
    for (size_t rail = 1; rail < 6; ++rail)
      pair.world.Readdress(1, rail, sim::World::AddressOf(1, rail));
    pair.world.RunFor(100ms);
    pair.Heal();
    const std::optional<Completion> sent = send.WaitFor(1s);
    EXPECT_TRUE(sent && Ok(sent->status)) << step;
    EXPECT_LT(TimeToDeliver(pair.world, pair.b, pair.a), 50ms) << step;
  }
}

TEST(OneHost, NeedsNoNetworkEvenAtFirstContact) {
  sim::World world(1, {.shared_memory = true});
  Node a(world);
  Node b(world);
  world.network().SetFilter([](Datagram& /*datagram*/) { return false; });
  const PeerId peer = Must(a->AddPeer(Must(Address::FromBytes(b->address().ToBytes()))));
  EXPECT_TRUE(Ok(a->Send(peer, {}, kAcked).status));
  EXPECT_LT(world.elapsed(), 10ms);
}

}  // namespace
}  // namespace holdfast
