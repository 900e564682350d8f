// What a rail concludes about its paths, and what it takes back.

#include "reliability/sent_packets.h"
#include "reliability/spread_trial.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

class Trial : public testing::Test {
 protected:
  void OnOnePath(int rounds, uint64_t rate) {
    for (; rounds > 0; --rounds) trial_.OnRoundOnOnePath(rate, /*pressed=*/true);
  }
  // Whether the lanes may stay spread.
  bool Spread(int rounds, uint64_t rate) {
    while (rounds > 0 && trial_.OnSpreadRound(rate, /*pressed=*/true, now_)) --rounds;
    return rounds == 0;
  }

  const Time now_{1s};
  SpreadTrial trial_;
};

TEST_F(Trial, ForbidsSpreadingThatGainsNothingForAWhile) {
  OnOnePath(10, 100);
  EXPECT_FALSE(Spread(200, 105));
  OnOnePath(200, 100);
  EXPECT_TRUE(trial_.Forbids(now_ + 3s));
  EXPECT_FALSE(trial_.Forbids(now_ + 5s));
}

TEST_F(Trial, DoesNotTakeAMomentOnOnePathForThatPathsRate) {
  OnOnePath(10, 100);
  EXPECT_TRUE(Spread(50, 200));
  OnOnePath(3, 195);
  EXPECT_TRUE(Spread(500, 200));
}

TEST_F(Trial, IsWithdrawnWhenOnePathProvesSlower) {
  OnOnePath(10, 190);
  EXPECT_FALSE(Spread(200, 200));
  OnOnePath(100, 100);
  EXPECT_FALSE(trial_.Forbids(now_));
  EXPECT_TRUE(Spread(500, 200));
}

TEST(Paths, DoNotCountAPacketThatCameLateAsLost) {
  struct : SentRangeOwner {
    void OnAcked(const SentRange&) override {}
    void OnLost(const SentRange&) override {}
  } owner;
  SentPackets sent;
  sent.StartSpraying(Spray::kPorts, 0);
  const Time start(1s);
  for (int packet = 0; packet < 10; ++packet) sent.Add({}, 1000, start, 1, {});
  const auto ack_last = [&](uint32_t packets, Time now) {
    const wire::AckFrame::Run run{0, packets};
    return sent.OnAck({(sent.next_number() - 1).wire(), {}, {&run, 1}}, now, owner).has_value();
  };

  ASSERT_TRUE(ack_last(7, start + 1ms));
  ASSERT_EQ(sent.DetectLosses(start + 2ms, 1ms, owner).packets, 3U);
  EXPECT_EQ(sent.spray()->path(0).lost, 3U);
  EXPECT_GT(sent.spray()->path(0).loss, 0.05);

  ASSERT_TRUE(ack_last(10, start + 3ms));
  EXPECT_EQ(sent.spray()->path(0).lost, 0U);
  EXPECT_EQ(sent.spray()->path(0).delivered, 10U);
  EXPECT_LT(sent.spray()->path(0).loss, 0.015);
}

}  // namespace
}  // namespace holdfast
