// Parity and copies, which repair a loss while its sender is away.

#include <set>

#include "tests/support/simulated.h"
#include "wire/packet.h"

namespace holdfast {
namespace {

bool IsRedundant(const sim::Network::Datagram& datagram) {
  const auto packet = wire::ParsePacket(wire::Verified::From(datagram.bytes).value());
  return packet && packet->header.redundant;
}

// Its rail has learned that 4% of packets are lost, and from now on loses none by itself.
struct Seasoned : Pair {
  Seasoned() {
    Random random(1);
    world.network().SetFilter([&](const sim::Network::Datagram&) { return !random.Chance(0.04); });
    for (int i = 0; i < 300; ++i) EXPECT_TRUE(Delivers(5000));
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(Delivers(kMaxShortMessage));
    Heal();
    world.RunFor(1s);
  }

  // Loses these of the datagrams that the send makes, and all that come after the call.
  bool ArrivesDespite(const std::set<int>& lost, size_t size, bool expected) {
    const Buffer sent = Pattern(size, size);
    Buffer got(size);
    std::optional<Request> receive;
    if (expected) receive = b->StartReceive(got);
    int count = 0;
    world.network().SetFilter(
        [&](const sim::Network::Datagram&) { return !lost.contains(count++); });
    Succeeds(a->Send(a_to_b, sent));
    Cut();
    world.RunFor(1ms);
    if (!expected) receive = b->StartReceive(got);
    const bool arrived = receive->WaitFor(1ms).has_value();
    Heal();
    Succeeds(receive->Wait());
    EXPECT_EQ(got, sent);
    world.RunFor(1s);
    return arrived;
  }
};

TEST(Redundancy, AnyOnePacketOfAnEagerMessageIsRebuiltWithoutItsSender) {
  for (const size_t size : {8, 1000, 1200, 1500, 2860, 4000}) {
    for (int lost = 0; lost <= static_cast<int>(size / 1430); ++lost) {
      for (const bool expected : {false, true}) {
        Seasoned pair;
        const uint64_t before = pair.b->counters().rebuilt;
        EXPECT_TRUE(pair.ArrivesDespite({lost}, size, expected)) << size << " without " << lost;
        EXPECT_EQ(pair.b->counters().rebuilt, before + 1);
      }
    }
  }
}

TEST(Redundancy, APacketThatWasRebuiltCountsAsLostAndIsNotResent) {
  Seasoned pair;
  const Counters before = pair.a->counters();
  int count = 0;
  pair.world.network().SetFilter([&](const sim::Network::Datagram&) { return count++ != 1; });
  EXPECT_TRUE(pair.Delivers(4000));
  pair.world.RunFor(1s);
  EXPECT_EQ(pair.a->counters().lost, before.lost + 1);
  EXPECT_EQ(pair.a->counters().resent, before.resent);
}

TEST(Redundancy, TwoThatAreLostFromOneGroupAreResent) {
  Seasoned pair;
  const uint64_t before = pair.b->counters().rebuilt;
  EXPECT_GT(before, 0U);
  EXPECT_FALSE(pair.ArrivesDespite({0, 2}, 4000, /*expected=*/true));
  EXPECT_EQ(pair.b->counters().rebuilt, before);
}

TEST(Redundancy, AStreamCarriesNextToNone) {
  Seasoned pair;
  const Capture capture(pair.world);
  const Buffer sent = Pattern(60'000);
  for (int i = 0; i < 20; ++i) {
    Succeeds(pair.a->Send(pair.a_to_b, sent));
    pair.world.RunFor(50us);
  }
  EXPECT_LT(std::ranges::count_if(capture.datagrams(), IsRedundant), 20);
}

TEST(Redundancy, ACleanRailCarriesNoneAndAHealedOneSoonStops) {
  Pair clean;
  Seasoned healed;
  for (int i = 0; i < 300; ++i) ASSERT_TRUE(healed.Delivers(5000));
  for (Pair* pair : std::initializer_list<Pair*>{&clean, &healed}) {
    const Capture capture(pair->world);
    ASSERT_TRUE(pair->Delivers(5000));
    ASSERT_TRUE(pair->Delivers(8));
    EXPECT_TRUE(std::ranges::none_of(capture.datagrams(), IsRedundant));
  }
}

}  // namespace
}  // namespace holdfast
