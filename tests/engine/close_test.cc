#include <algorithm>

#include "tests/support/simulated.h"

namespace holdfast {
namespace {

using enum StatusCode;

TEST(Close, DeliversTheLastMessageAtHeavyLoss) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Pair pair(WithFaults("loss=40%", seed), seed,
              {.reports_sources = seed % 2 == 0, .reports_closed_ports = seed % 2 == 0});
    const Buffer sent = Pattern(seed * 100, seed);
    Succeeds(pair.a->Send(pair.a_to_b, sent));
    const Time began = pair.world.now();
    ASSERT_TRUE(Ok(pair.a->Close()));
    ASSERT_LT(pair.world.now() - began, 4s);
    Buffer got(sent.size());
    ASSERT_TRUE(Ok(pair.b->Receive(got, {pair.b_to_a}).status));
    ASSERT_EQ(got, sent);
    ASSERT_TRUE(Is(pair.b->Receive(got, {pair.b_to_a}).status, kPeerClosed));
  }
}

TEST(Close, ALostFinalAckDoesNotFailTheOtherSidesSend) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Pair pair(WithFaults("loss=40%", seed), seed);
    const Buffer sent = Pattern(seed % 2 == 0 ? 10 : 100'000);
    Buffer got(sent.size());
    Request send = pair.a->StartSend(pair.a_to_b, sent, {.level = CompletionLevel::kAcknowledged});
    ASSERT_TRUE(Ok(pair.b->Receive(got).status));
    ASSERT_TRUE(Ok(pair.b->Close()));
    ASSERT_TRUE(Ok(send.Wait().status));
  }
}

TEST(Close, DoesNotWaitForWhatItWillNeverReceive) {
  Pair pair;
  const Buffer big(1 << 20);
  Request send = pair.a->StartSend(pair.a_to_b, big);
  Request receive = pair.b->StartReceive({}, {.tag = 1});
  pair.world.RunFor(1s);
  const Time began = pair.world.now();
  EXPECT_TRUE(Ok(pair.b->Close()));
  EXPECT_LT(pair.world.now() - began, 10ms);
  EXPECT_TRUE(Is(receive.Wait().status, kClosed));
  EXPECT_TRUE(Is(send.Wait().status, kCancelled, "without receiving"));
  EXPECT_TRUE(Is(pair.b->Send(pair.b_to_a, {}).status, kClosed));
  EXPECT_TRUE(Ok(pair.b->Close()));
}

TEST(Close, ReportsWhatItAbandons) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(1));
  pair.Cut();
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(Ok(pair.a->Send(pair.a_to_b, {}).status));
  EXPECT_TRUE(Is(pair.a->Close(5s), kTimedOut, "abandoned 3 buffered messages"));
}

TEST(Close, ReportsBufferedMessagesThatADeadPeerNeverGot) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(1));
  pair.world.network().Unplug(pair.b.locator());
  EXPECT_TRUE(Ok(pair.a->Send(pair.a_to_b, {}).status));
  pair.world.RunFor(5s);
  EXPECT_TRUE(
      Is(pair.a->Close(), kPeerLost, "abandoned 1 buffered message: peer host1 at 10.0.0.2"));
}

TEST(Close, TheDestructorDeliversCopiesAndEndsRequests) {
  sim::World world(1);
  Node b(world);
  std::optional<Request> pending;
  {
    Node a(world, WithFaults("loss=30%"));
    Succeeds(a->Send(a.Add(b), {}, {.tag = 7}));
    pending = a->StartReceive({});
  }
  EXPECT_TRUE(Is(pending->Wait().status, kClosed));
  EXPECT_TRUE(Must(b->Probe({.tag = 7})));
}

TEST(Close, TheDestructorReadsNoBufferAndStillDeliversWhatHadCompleted) {
  int arrived = 0;
  int withdrawn = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    sim::World world(seed);
    Node b(world);
    const Buffer sent = Pattern(seed % 2 == 0 ? 900 : 5000);
    Buffer got(sent.size());
    Buffer memory(sent.size());
    const Region region = Must(b.domain.Register(memory.data(), memory.size()));
    std::optional<Request> receive;
    {
      Node a(world, WithFaults("loss=40% reorder=30%", seed));
      const PeerId peer = a.Add(b);
      for (int earn_credit = 0; earn_credit < 3; ++earn_credit) {
        Succeeds(a->Send(peer, sent, {.level = CompletionLevel::kAcknowledged}));
        Succeeds(b->Receive(got));
      }
      receive = b->StartReceive(got, {.tag = 1});
      Buffer doomed = sent;
      Must(a->PostSend(peer, doomed, {.tag = 1, .level = CompletionLevel::kAcknowledged}, nullptr));
      Must(a->PostPut({peer, region.key()}, doomed, {}, nullptr));
      Succeeds(a->Send(peer, {}, {.tag = 2}));
      a.domain.Poll();
      std::ranges::fill(doomed, std::byte{0xdd});
    }
    ASSERT_TRUE(Must(b->Probe({.tag = 2}))) << seed;
    const bool ok = receive->Wait().status.ok();
    ++(ok ? arrived : withdrawn);
    ASSERT_TRUE(!ok || got == sent) << seed;
    ASSERT_TRUE(memory == sent || memory == Buffer(sent.size())) << seed;
  }
  EXPECT_GT(arrived, 20);
  EXPECT_GT(withdrawn, 20);
}

TEST(Close, OutlastsAnOutageThatHidesTheLastAck) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(1));
  pair.world.RunFor(1s);
  pair.world.network().SetFilter([&, heals = pair.world.now() + 10s](const auto& datagram) {
    return datagram.to == pair.b.locator() || pair.world.now() > heals;
  });
  Request send = pair.a->StartSend(pair.a_to_b, {}, {.level = CompletionLevel::kAcknowledged});
  Succeeds(pair.b->Receive({}));
  EXPECT_TRUE(Ok(pair.b->Close()));
  EXPECT_TRUE(Ok(send.Wait().status));
}

TEST(Close, UnderLossIsNotTakenForALostPeer) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Pair pair(WithFaults("loss=30%", seed), seed);
    ASSERT_TRUE(pair.Delivers(1));
    EXPECT_TRUE(Ok(pair.a->Close()));
    for (const std::string& line : pair.world.log())
      EXPECT_TRUE(line.ends_with("never fired")) << line;
  }
}

TEST(Close, TheDestructorOutlastsAnOutageAndSaysWhatItWaitsFor) {
  sim::World world(1);
  Node b(world);
  {
    Node a(world, WithFaults("partition for=90s"));
    Succeeds(a->Send(a.Add(b), {}, {.tag = 7}));
  }
  EXPECT_TRUE(Must(b->Probe({.tag = 7})));
  EXPECT_EQ(CountLogged(world,
                        "closing has waited 5s for peer host0 at 10.0.0.1:40000 to take a message "
                        "of 0 bytes with tag 0x7"),
            1);
  EXPECT_EQ(CountLogged(world, "closing has waited"), 2);
  EXPECT_EQ(CountLogged(world, "gave up"), 0);
}

TEST(Close, WaitsForALivePeerLongerThanThePeerTimeout) {
  Pair pair({.peer_timeout = 1s});
  const Buffer sent = Pattern(1 << 20);
  Buffer got(sent.size());
  Request send = pair.a->StartSend(pair.a_to_b, sent);
  pair.world.Spawn([&] {
    pair.world.RunFor(20s);
    Succeeds(pair.b->Receive(got));
  });
  EXPECT_TRUE(Ok(pair.a->Close()));
  EXPECT_TRUE(got == sent);
}

TEST(Close, PeersWithUnreceivedSendsToEachOtherDoNotWaitAndLogThem) {
  for (const Duration lag : {0ms, 3ms, 3000ms}) {
    Pair pair;
    const Buffer sent(1 << 20);
    const Request forth = pair.a->StartSend(pair.a_to_b, sent, {.tag = 1});
    const Request back = pair.b->StartSend(pair.b_to_a, sent, {.tag = 2});
    pair.world.Spawn([&] {
      pair.world.RunFor(lag);
      EXPECT_TRUE(Ok(pair.b->Close()));
    });
    EXPECT_TRUE(Ok(pair.a->Close()));
    ASSERT_TRUE(pair.world.RunUntil([&] { return pair.world.programs() == 0; }, 1s));
    EXPECT_LT(pair.world.elapsed(), lag + 100ms);
    EXPECT_EQ(CountLogged(pair.world, "gave up 1 message, of 1048576 bytes with tag 0x1 to peer"),
              1);
  }
}

TEST(Close, TheDestructorLogsWhatALostPeerNeverGot) {
  sim::World world(1);
  Node b(world, WithFaults("partition"));
  {
    Node a(world);
    const PeerId peer = a.Add(b);
    for (Tag tag = 5; tag < 8; ++tag) Succeeds(a->Send(peer, {}, {.tag = tag}));
  }
  EXPECT_GE(world.elapsed(), 15min);
  EXPECT_EQ(
      CountLogged(world, "gave up 3 messages; the first, of 0 bytes with tag 0x5 to peer host0"),
      1);
}

TEST(GivingUp, EveryMessageIsCountedInTheLogHoweverManyThereAre) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(1));
  const Buffer sent(100'000);
  for (int i = 0; i < 1000; ++i) static_cast<void>(pair.a->StartSend(pair.a_to_b, sent));
  pair.world.RunFor(2s);
  EXPECT_EQ(CountLogged(pair.world, "gave up 1 message, of 100000 bytes"), 1);
  EXPECT_EQ(CountLogged(pair.world, "gave up 999 messages"), 1);
  EXPECT_EQ(pair.world.log().size(), 2U);
}

TEST(GivingUp, AFailureOrAClaimThatWasNeverLookedAtIsLoggedAndACancelIsNot) {
  Pair pair;
  EXPECT_TRUE(pair.a->StartSend(pair.a_to_b, {}, {.level = CompletionLevel::kMatched}).Cancel());
  EXPECT_TRUE(pair.world.log().empty());
  Succeeds(pair.a->Send(pair.a_to_b, {}, {.level = CompletionLevel::kAcknowledged}));
  static_cast<void>(pair.b->StartClaim());
  EXPECT_EQ(CountLogged(pair.world, "the request that claimed it was destroyed"), 1);
  EXPECT_TRUE(Ok(pair.b->Close()));
  static_cast<void>(pair.a->StartSend(pair.a_to_b, {}));
  EXPECT_EQ(CountLogged(pair.world, "has closed; the message was never sent"), 1);
}

TEST(ReleaseBuffers, EndsABlockingCallToo) {
  Pair pair;
  pair.world.Spawn([&] { EXPECT_TRUE(Is(pair.a->Receive({}).status, kClosed)); });
  pair.world.RunFor(1s);
  pair.a->ReleaseBuffers();
  EXPECT_TRUE(pair.world.RunUntil([&] { return pair.world.programs() == 0; }, 1s));
}

}  // namespace
}  // namespace holdfast
