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

  CongestionWindow window{kPacket, 64 << 20};
  Time now{1h};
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
  uint64_t least = packets();
  for (int round = 0; round < 100; ++round) {
    Round(packets(), 10ms);
    least = std::min(least, packets());
  }
  EXPECT_EQ(least, 4U);
  EXPECT_GT(packets(), 50U);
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
