// The congestion window alone, fed with made-up round trips.

#include "reliability/congestion_window.h"

#include <algorithm>

#include "tests/support/support.h"

namespace holdfast {
namespace {

constexpr uint64_t kPacket = 1000;
constexpr Duration kPath = 1ms;

class CongestionWindowTest : public testing::Test {
 protected:
  uint64_t packets() const { return window.bytes() / kPacket; }

  // One round trip in which `sent` packets met this much queue.
  void Round(uint64_t sent, Duration queue, uint64_t lost = 0) {
    const Time began = now;
    now += kPath + queue;
    window.OnRound(
        {kPath + queue, kPath + queue, (sent - lost) * kPacket, sent - lost, lost, began}, now);
  }
  void GrowTo(uint64_t least) {
    for (int round = 0; round < 20 && packets() < least; ++round) Round(packets(), 0us);
    ASSERT_GE(packets(), least);
  }

  // Rounds with this much queue, to the end of the next drain.
  void RoundsUntilDrained(Duration queue) {
    while (!window.draining()) Round(packets(), queue);
    while (window.draining()) Round(packets(), queue);
  }

  CongestionWindow window{kPacket, 64 << 20};
  // Half way between two drains.
  Time now{Duration(int64_t{1} << 40) + 64ms};
};

TEST_F(CongestionWindowTest, DoublesUntilTheFirstSignOfAQueue) {
  const uint64_t first = packets();
  Round(packets(), 0us);
  EXPECT_EQ(packets(), 2 * first + 1);
  Round(packets(), 400us);
  EXPECT_EQ(packets(), 2 * first + 2);
  EXPECT_FALSE(window.starting());
}

TEST_F(CongestionWindowTest, DoesNotGrowWhileItIsNotUsed) {
  const uint64_t first = packets();
  for (int round = 0; round < 100; ++round) Round(first / 4, 0us);
  EXPECT_EQ(packets(), first);
}

TEST_F(CongestionWindowTest, SettlesWhereTheQueueIsAtItsTarget) {
  constexpr int64_t kPacketsOnPath = 1000;
  Duration queue{};
  for (int round = 0; round < 500; ++round) {
    queue = kPath * std::max<int64_t>(static_cast<int64_t>(packets()) - kPacketsOnPath, 0) /
            kPacketsOnPath;
    Round(packets(), queue);
  }
  EXPECT_GT(queue, 400us);
  EXPECT_LT(queue, 600us);
}

TEST_F(CongestionWindowTest, IgnoresLossWithoutAQueue) {
  GrowTo(200);
  const uint64_t before = packets();
  Round(before, 0us, /*lost=*/before / 5);
  EXPECT_GT(packets(), before);
}

TEST_F(CongestionWindowTest, ShrinksByTwiceTheLossOfAShallowBuffer) {
  GrowTo(200);
  const uint64_t before = packets();
  Round(before, 400us, /*lost=*/before / 10);
  EXPECT_NEAR(static_cast<double>(packets()), 0.8 * static_cast<double>(before), 3);
}

TEST_F(CongestionWindowTest, HalvesWhenNearlyAllIsLostButKeepsFourPackets) {
  const uint64_t first = packets();
  Round(32, 0us, /*lost=*/31);
  EXPECT_EQ(packets(), first / 2);
  for (int round = 0; round < 20; ++round) Round(32, 0us, /*lost=*/31);
  EXPECT_EQ(packets(), 4U);
}

TEST_F(CongestionWindowTest, CompetesWithAFlowThatKeepsTheQueueLong) {
  GrowTo(200);
  for (int round = 0; round < 8; ++round) Round(packets(), 10ms);
  EXPECT_LE(packets(), 5U);
  for (const Duration queue : {10ms, 7ms, 9ms}) {
    RoundsUntilDrained(queue);
    EXPECT_GT(packets(), 100U);
  }
  EXPECT_EQ(window.base().value(), kPath);
  RoundsUntilDrained(0ms);
  EXPECT_FALSE(window.base().has_rival());
}

TEST_F(CongestionWindowTest, TakesADelayThatThreeDrainsFindAlikeForTheRoute) {
  GrowTo(200);
  for (int drain = 0; drain < 3; ++drain) RoundsUntilDrained(2ms);
  EXPECT_EQ(window.base().value(), kPath + 2ms);
  EXPECT_FALSE(window.base().has_rival());
}

TEST_F(CongestionWindowTest, ShrinksByHalfTheShareThatIsMarked) {
  GrowTo(4000);
  double before = 0;
  for (int round = 0; round < 60; ++round) {
    before = static_cast<double>(window.bytes());
    now += kPath;
    window.OnRound({kPath, kPath, 100 * kPacket, 100, 0, now - kPath, round < 10 ? 1U : 4U}, now);
  }
  EXPECT_NEAR(static_cast<double>(window.bytes()) / before, 0.98, 0.002);
}

TEST_F(CongestionWindowTest, KeepsToItsShareOfThePeersBuffer) {
  window.OnShare((64 << 20) / 8);
  EXPECT_EQ(packets(), 8U);
  window.OnShare(kPacket / 2);
  EXPECT_EQ(window.bytes(), kPacket / 2);
  window.OnShare((64 << 20) / 8);
  EXPECT_EQ(packets(), 4U) << "its turn has come";
}

TEST_F(CongestionWindowTest, GoesUnderFourPacketsOnlyWhereTheQueueKeepsOverflowing) {
  const auto marked_rounds = [&](uint64_t lost) {
    for (int round = 0; round < 20; ++round, now += kPath)
      window.OnRound({kPath, kPath, 3 * kPacket, 3, lost, now - kPath, 3}, now);
  };
  marked_rounds(0);
  EXPECT_EQ(packets(), 4U);
  marked_rounds(1);
  EXPECT_EQ(packets(), 0U);
}

TEST_F(CongestionWindowTest, StartsWithinThePeersBuffer) {
  EXPECT_EQ(CongestionWindow(kPacket, 10 * kPacket).bytes(), 10 * kPacket);
}

TEST_F(CongestionWindowTest, ARestartForgetsThePath) {
  const uint64_t first = packets();
  GrowTo(200);
  Round(packets(), 2ms);
  window.Restart();
  EXPECT_EQ(packets(), first);
  EXPECT_TRUE(window.starting());
}

}  // namespace
}  // namespace holdfast
