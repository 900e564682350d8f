// Throughput and delay on simulated links. Time is virtual, so these are exact and repeatable.

#include <deque>

#include "tests/support/simulated.h"

namespace holdfast {
namespace {

constexpr uint64_t kGigabit = 1'000'000'000;

double Utilisation(size_t bytes, Duration time, uint64_t bits_per_second) {
  return 8.0 * static_cast<double>(bytes) / std::chrono::duration<double>(time).count() /
         static_cast<double>(bits_per_second);
}

double Transfer(Pair& pair, size_t bytes, uint64_t bits_per_second) {
  const Time began = pair.world.now();
  EXPECT_TRUE(pair.Delivers(bytes));
  return Utilisation(bytes, pair.world.now() - began, bits_per_second);
}

TEST(Congestion, RandomLossCostsLittleMoreThanWhatIsLost) {
  for (const int percent : {0, 1, 5, 30}) {
    Pair pair(WithFaults("loss=" + std::to_string(percent) + "%"), 1,
              {.bits_per_second = kGigabit});
    EXPECT_GT(Transfer(pair, 20'000'000, kGigabit), percent < 30 ? 0.88 : 0.6) << percent;
    const Counters counters = pair.a->counters();
    EXPECT_LE(counters.resent, counters.injected.dropped * 11 / 10 + 5) << percent;
  }
}

TEST(Congestion, FillsALongLossyPath) {
  Pair pair(WithFaults("loss=1%"), 1, {.latency = 25ms, .bits_per_second = kGigabit});
  Transfer(pair, 30'000'000, kGigabit);
  EXPECT_GT(Transfer(pair, 150'000'000, kGigabit), 0.7);
}

TEST(Congestion, BacksOffFromAQueueTooShallowToShowAsDelay) {
  Pair pair({}, 1, {.bits_per_second = kGigabit, .queue_bytes = 40'000});
  EXPECT_GT(Transfer(pair, 30'000'000, kGigabit), 0.85);
  EXPECT_LT(pair.world.network().overflows(), pair.a->counters().sent / 10);
}

TEST(Congestion, ReorderingIsSoonNotTakenForLoss) {
  Pair pair(WithFaults("reorder=10%"), 1, {.bits_per_second = kGigabit});
  EXPECT_GT(Transfer(pair, 20'000'000, kGigabit), 0.8);
  const Counters counters = pair.a->counters();
  EXPECT_LT(counters.resent, counters.injected.reordered / 10);
}

TEST(Congestion, FiveSendersShareOneShallowPort) {
  constexpr uint64_t kRate = 200'000'000;
  sim::World world(1, {.bits_per_second = kRate, .queue_bytes = 65536});
  Node sink(world);
  Buffer message(4'000'000);
  std::deque<Node> senders;
  // They connect first, so that all start together and not as their handshakes happen to end.
  for (int i = 0; i < 5; ++i) {
    Node& sender = senders.emplace_back(world);
    Succeeds(
        sender->Send(sender.Add(sink), {}, {.tag = 1, .level = CompletionLevel::kAcknowledged}));
  }
  const Time began = world.now();
  for (Node& sender : senders) {
    Must(sender->PostSend(sender.Add(sink), message, {}, nullptr));
    Must(sink->PostReceive(message, Selector{}, nullptr));
  }
  ASSERT_TRUE(Ok(sink.Next().status));
  const Duration first = world.now() - began;
  for (int i = 1; i < 5; ++i) ASSERT_TRUE(Ok(sink.Next().status));
  const Duration last = world.now() - began;
  EXPECT_GT(Utilisation(5 * message.size(), last, kRate), 0.9);
  EXPECT_GT(first, last * 6 / 10);
  EXPECT_LT(world.network().overflows(), sink->counters().received / 20);
}

// The rival adds a packet to its window each round trip, and halves it when the queue overflows.
TEST(Congestion, HoldsItsShareBesideAFlowThatOnlyHeedsLossAndThenGivesWayAgain) {
  constexpr uint64_t kRate = 200'000'000;
  constexpr Duration kPacketTime = 1514 * 8 * 1'000'000'000ns / kRate;
  Pair pair({}, 1, {.bits_per_second = kRate, .queue_bytes = 256'000});
  sim::Network& network = pair.world.network();
  const Locator rival = Must(Address::Resolve("10.9.9.9:1")).locators.front();
  Buffer bulk(150'000'000);
  const Request send = pair.a->StartSend(pair.a_to_b, bulk, {.context = 1});
  const Request receive = pair.b->StartReceive(bulk, {.context = 1});
  double window = 10;
  uint64_t in_flight = 0;
  uint64_t delivered = 0;
  Time calm_from;
  const Time began = pair.world.now();
  while (pair.world.now() - began < 3s) {
    for (; static_cast<double>(in_flight) < window; ++in_flight) {
      const uint64_t before = network.overflows();
      network.Send({rival, pair.b.locator(), Buffer(1472)}, pair.world.now());
      if (network.overflows() == before) continue;
      if (pair.world.now() >= calm_from) window /= 2;
      calm_from = pair.world.now() + 10ms;
      break;
    }
    pair.world.RunFor(kPacketTime);
    const uint64_t acked = pair.b->counters().rejected - delivered;
    delivered += acked;
    in_flight -= acked;
    window += static_cast<double>(acked) / window;
  }
  EXPECT_NEAR(static_cast<double>(delivered) / static_cast<double>(pair.b->counters().received),
              0.5, 0.25);

  pair.world.RunFor(2500ms);
  const Time asked = pair.world.now();
  ASSERT_TRUE(pair.Delivers(8));
  EXPECT_LT(pair.world.now() - asked, 1500us);
}

TEST(Congestion, AShortMessageOvertakesATransfer) {
  Pair pair({}, 1, {.bits_per_second = 400'000'000});
  Buffer bulk(20'000'000);
  Request send = pair.a->StartSend(pair.a_to_b, bulk, {.context = 1});
  Request receive = pair.b->StartReceive(bulk, {.context = 1});
  pair.world.RunFor(50ms);
  for (int i = 0; i < 100; ++i) {
    const Time began = pair.world.now();
    ASSERT_TRUE(pair.Delivers(8));
    ASSERT_LT(pair.world.now() - began, 1ms);
  }
  EXPECT_FALSE(receive.WaitFor({}));
}

TEST(Congestion, ShortMessagesDoNotStarveATransfer) {
  Pair pair({}, 1, {.bits_per_second = kGigabit});
  Buffer bulk(1'000'000);
  Request send = pair.a->StartSend(pair.a_to_b, bulk, {.context = 1});
  Request receive = pair.b->StartReceive(bulk, {.context = 1});
  Buffer message(60'000);
  for (int i = 0; i < 32; ++i) Succeeds(pair.a->Send(pair.a_to_b, message));
  for (int i = 0; i < 200; ++i) {
    Succeeds(pair.a->Send(pair.a_to_b, message));
    Succeeds(pair.b->Receive(message));
  }
  EXPECT_TRUE(receive.WaitFor({}));
}

TEST(Congestion, RespectsTheBufferOfAReceiverThatIsPaused) {
  Pair pair({}, 1, {.receive_buffer = 100'000});
  Buffer bulk(10'000'000);
  Request send = pair.a->StartSend(pair.a_to_b, bulk);
  Request receive = pair.b->StartReceive(bulk);
  pair.world.RunFor(3ms);
  pair.world.Pause(1, 1s);
  pair.world.RunFor(1s);

  EXPECT_TRUE(Ok(receive.Wait().status));
  EXPECT_LT(pair.world.network().overflows(), 100U);
}

TEST(Recovery, ALostTailTakesMicrosecondsToMend) {
  for (const size_t size : {8, 1400}) {
    Pair pair;
    for (int i = 0; i < 30; ++i) ASSERT_TRUE(pair.Delivers(size));
    pair.world.RunFor(1s);
    bool dropped = false;
    pair.world.network().SetFilter(
        [&](sim::Network::Datagram&) { return std::exchange(dropped, true); });
    const Time began = pair.world.now();
    ASSERT_TRUE(pair.Delivers(size));
    EXPECT_LT(pair.world.now() - began, 200us);
    EXPECT_EQ(pair.a->counters().resent, 1U);
  }
}

TEST(Congestion, ShrinksTheWindowWhenNothingButProbesArrive) {
  Pair pair(WithFaults("drop kind=bulk"), 1, {.latency = 500us});
  Buffer bulk(1 << 20);
  const Request send = pair.a->StartSend(pair.a_to_b, bulk);
  const Request receive = pair.b->StartReceive(bulk);
  pair.world.RunFor(1s);
  EXPECT_GT(pair.a->counters().injected.dropped, 100U);
  EXPECT_LT(pair.a->counters().injected.dropped, 5000U);
}

TEST(Recovery, DoesNotSpinWhereProbesPassAndDataDoesNot) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(2000));
  pair.world.network().SetFilter(
      [](const sim::Network::Datagram& d) { return d.bytes.size() < 500; });
  const Buffer message(1000);
  Succeeds(pair.a->Send(pair.a_to_b, message));
  pair.world.RunFor(2s);
  const Buffer fragmented(1400);
  Succeeds(pair.b->Send(pair.b_to_a, fragmented));
  pair.world.RunFor(2s);
  EXPECT_LT(pair.a->counters().sent + pair.b->counters().sent, 1000U);
}

}  // namespace
}  // namespace holdfast
