// Path scheduling and path health, on two rails whose acks the test makes up.

#include <array>
#include <memory>
#include <vector>

#include "reliability/path_health.h"
#include "reliability/path_scheduler.h"
#include "reliability/resend_backoff.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

constexpr size_t kPacket = 1400;
constexpr uint64_t kBulk = 1 << 20;

class TwoRails : public testing::Test, public SentRangeOwner {
 protected:
  void OnAcked(const SentRange& /*data*/) override {}
  void OnLost(const SentRange& data) override { resent_bytes += data.range.size(); }

  TrackedRail& AddRail(uint8_t number) {
    const Rail::Setup setup{{number, number},
                            *Locator::From(Locator::Kind::kOpaque, Pattern(4, number)),
                            kPacket,
                            kPacket,
                            1 << 20};
    TrackedRail& rail =
        *rails.emplace_back(std::make_unique<TrackedRail>(setup, backoff, counters));
    rail.rank = Pairing::Rank::kLikely;
    rail.state.Admit(now);
    return rail;
  }

  void Send(Rail& rail) {
    rail.OnSent({SentRange::Kind::kBulk, {}, {offset, offset + kPacket}}, kPacket, false, false,
                now);
    offset += kPacket;
  }
  // Acks the rail's latest packet.
  void Ack(Rail& rail) {
    const std::array<wire::AckFrame::Run, 1> one = {{{0, 1}}};
    ASSERT_TRUE(
        rail.OnAck({PacketNumber(rail.next_number().value() - 1).wire(), {}, one}, now, now));
  }
  void Deliver(Rail& rail, Duration round_trip) {
    Send(rail);
    now += round_trip;
    Ack(rail);
  }
  // Leaves a packet and its probes unanswered.
  void Stall(Rail& rail) {
    Send(rail);
    while (rail.stalled_since() == kNever) rail.OnProbeSent({}, 40, now += 1ms);
  }

  Time now{1h};
  uint64_t offset = 0;
  uint64_t resent_bytes = 0;
  Counters counters;
  ResendBackoff backoff{*this};
  TrackedRails rails;
  TrackedRail& first = AddRail(0);
  TrackedRail& second = AddRail(1);
};

TEST_F(TwoRails, ARailThatWasAbandonedMeasuresItsRateAfresh) {
  Deliver(first, 100us);
  Deliver(second, 100us);
  first.Abandon(now);
  for (Rail* rail : {&first, &second}) Deliver(*rail, 100us);
  EXPECT_GT(first.DeliveredIn(1s), second.DeliveredIn(1s) / 2);
}

class PathSchedulerTest : public TwoRails {
 protected:
  PathScheduler scheduler{rails, first};
};

TEST_F(PathSchedulerTest, TheQuickerRailBecomesThePrimary) {
  Deliver(first, 2ms);
  Deliver(second, 100us);
  scheduler.Schedule(100, now);
  EXPECT_EQ(&scheduler.primary(), &second);
}

TEST_F(PathSchedulerTest, ASmallDifferenceChangesNothing) {
  Deliver(first, 120us);
  Deliver(second, 100us);
  scheduler.Schedule(100, now);
  EXPECT_EQ(&scheduler.primary(), &first);
  EXPECT_EQ(scheduler.BacklogThreshold(second), 0U);
}

TEST_F(PathSchedulerTest, ASlowRailGetsOnlyWhatThePrimaryCouldNotDeliverSooner) {
  Deliver(second, 10ms);
  for (int round = 0; round < 100; ++round) Deliver(first, 100us);
  // A hundred round trips of the primary, with one packet in each.
  EXPECT_NEAR(static_cast<double>(scheduler.BacklogThreshold(second)), 100 * kPacket, 10 * kPacket);
}

TEST_F(PathSchedulerTest, AStalledRailGetsNothing) {
  Stall(first);
  scheduler.Schedule(100, now);
  EXPECT_EQ(&scheduler.primary(), &second);
  EXPECT_EQ(scheduler.BacklogThreshold(first), PathScheduler::kNoShare);
}

TEST_F(PathSchedulerTest, EqualRailsTakeTurnsUnderBulkTraffic) {
  Deliver(first, 100us);
  Deliver(second, 100us);
  for (int packet = 0; packet < 4000; ++packet) {
    scheduler.Schedule(kBulk, now);
    Deliver(scheduler.primary(), 100us);
  }
  EXPECT_NEAR(static_cast<double>(first.bytes_sent()) / static_cast<double>(second.bytes_sent()), 1,
              0.15);
}

TEST_F(PathSchedulerTest, FollowsThePeerOnlyToARailThatIsAsGood) {
  Deliver(first, 100us);
  Deliver(second, 2ms);
  scheduler.OnPeerData(second);
  EXPECT_EQ(&scheduler.primary(), &first);
  second.ForgetRoundTrip();
  Deliver(second, 100us);
  scheduler.OnPeerData(second);
  EXPECT_EQ(&scheduler.primary(), &second);
}

TEST_F(PathSchedulerTest, AnIdlePrimaryCopiesWhatIsLateOnAnotherRailOnce) {
  Deliver(first, 100us);
  Send(second);
  const Time due = scheduler.CopyTime();
  ASSERT_NE(due, kNever);
  scheduler.Schedule(0, due - 1us);
  EXPECT_EQ(resent_bytes, 0U);
  scheduler.Schedule(0, due);
  scheduler.Schedule(0, due + 1s);
  EXPECT_EQ(resent_bytes, kPacket);
  EXPECT_EQ(scheduler.CopyTime(), kNever);
}

class PathHealthTest : public TwoRails {
 protected:
  void Judge() {
    health.Judge(second, /*has_data=*/true, now,
                 [&](const RailEvent& event) { events.push_back(event.kind); });
  }
  // For this long the first rail's probes go unanswered.
  void KeepSilent(Duration time, bool second_answers) {
    for (const Time end = now + time; now < end && first.state.in_use(); Judge()) {
      first.OnProbeSent({}, 40, now += 2ms);
      if (second_answers) Deliver(second, 100us);
    }
  }

  PathHealth health{rails};
  std::vector<RailEvent::Kind> events;
};

TEST_F(PathHealthTest, ARailThatIsSilentBesideOneThatAnswersLosesItsDataAtOnceAndThenGoesDown) {
  Stall(first);
  KeepSilent(1ms, /*second_answers=*/true);
  EXPECT_EQ(resent_bytes, kPacket);
  EXPECT_TRUE(first.state.in_use());
  KeepSilent(100ms, /*second_answers=*/true);
  EXPECT_TRUE(first.state.is_down());
  EXPECT_EQ(events, std::vector{RailEvent::Kind::kDown});
}

TEST_F(PathHealthTest, SilenceOnEveryRailTakesNoneOutOfService) {
  Stall(first);
  Stall(second);
  KeepSilent(10s, /*second_answers=*/false);
  EXPECT_TRUE(first.state.in_use() && second.state.in_use());
  EXPECT_TRUE(events.empty());
}

TEST_F(PathHealthTest, ARailReturnsOnlyAfterSeveralAnswers) {
  Stall(first);
  KeepSilent(100ms, /*second_answers=*/true);
  int answers = 0;
  for (Judge(); first.state.is_down() && answers < 100; Judge()) {
    now += 100ms;
    if (!first.path_probe_due()) continue;
    first.BeginPathProbe();
    first.OnUntrackedSent();
    Ack(first);
    ++answers;
  }
  EXPECT_GE(answers, 3);
  EXPECT_EQ(events, (std::vector{RailEvent::Kind::kDown, RailEvent::Kind::kReturned}));
}

}  // namespace
}  // namespace holdfast
