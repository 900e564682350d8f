// The parts whose edge cases whole endpoints seldom reach. tests/engine drives them all together.

#include "reliability/intake.h"
#include "reliability/operation_window.h"
#include "reliability/outbox.h"
#include "reliability/rail_meter.h"
#include "reliability/reassembler.h"
#include "reliability/resend_backoff.h"
#include "reliability/sent_packets.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

using Ranges = std::vector<Range<uint64_t>>;

constexpr Time kStart(1h);

class SentPacketsTest : public testing::Test, public SentRangeOwner {
 protected:
  void OnAcked(const SentRange& sent_range) override { acked.push_back(sent_range.range); }
  void OnLost(const SentRange& sent_range) override { lost.push_back(sent_range.range); }

  // Packet n carries bytes 100n to 100(n+1).
  void Send(uint64_t count, Time now) {
    for (; count > 0; --count) {
      const uint64_t n = packets.next_number() - PacketNumber();
      packets.Add({SentRange::Kind::kBulk, {}, {100 * n, 100 * (n + 1)}}, 140, now);
    }
  }

  bool Ack(uint64_t largest, std::vector<wire::AckFrame::Run> runs, Time now) {
    if (!packets.OnAck({(PacketNumber() + largest).wire(), {}, runs}, now, *this)) return false;
    packets.DetectLosses(now, 100us, *this);
    return true;
  }

  SentPackets packets;
  Ranges acked;
  Ranges lost;
};

TEST_F(SentPacketsTest, AnAckSplitsABurstIntoWhatArrivedAndWhatWasLost) {
  Send(20, kStart);
  ASSERT_TRUE(Ack(19, {{0, 10}, {2, 8}}, kStart + 100us));
  EXPECT_EQ(acked, (Ranges{{0, 800}, {1000, 2000}}));
  EXPECT_EQ(lost, (Ranges{{800, 1000}}));
  EXPECT_EQ(packets.bytes_in_flight(), 0U);
}

TEST_F(SentPacketsTest, APacketJustBehindIsLostOnlyAfterAWhile) {
  Send(2, kStart);
  ASSERT_TRUE(Ack(1, {{0, 1}}, kStart + 100us));
  EXPECT_EQ(packets.DetectLosses(packets.loss_deadline() - 1ns, 100us, *this).packets, 0U);
  EXPECT_EQ(packets.DetectLosses(packets.loss_deadline(), 100us, *this).packets, 1U);
}

TEST_F(SentPacketsTest, SilenceAloneLosesNothing) {
  Send(5, kStart);
  EXPECT_EQ(packets.DetectLosses(kStart + 1h, 100us, *this).packets, 0U);
}

TEST_F(SentPacketsTest, ALateAckWidensTheThresholds) {
  Send(10, kStart);
  ASSERT_TRUE(Ack(9, {{0, 9}}, kStart + 100us));
  ASSERT_EQ(std::exchange(lost, {}).size(), 1U);
  ASSERT_TRUE(Ack(9, {{0, 10}}, kStart + 400us));

  Send(10, kStart + 1ms);
  ASSERT_TRUE(Ack(19, {{0, 9}}, kStart + 1100us));
  EXPECT_EQ(packets.DetectLosses(kStart + 1400us, 100us, *this).packets, 0U);
  EXPECT_TRUE(lost.empty());
}

TEST_F(SentPacketsTest, RefusesAcksForPacketsNeverSent) {
  Send(3, kStart);
  EXPECT_FALSE(Ack(3, {{0, 1}}, kStart));
  EXPECT_FALSE(Ack(2, {{0, 4}}, kStart));
  EXPECT_TRUE(acked.empty());
}

TEST_F(SentPacketsTest, AResendThatWasCopiedIsNotResentAgainWhenItIsLost) {
  packets.Add({.kind = SentRange::Kind::kBulk, .range = {0, 100}, .resend_round = 1}, 140, kStart);
  Send(1, kStart);
  packets.CopySentBy(kStart, *this);
  Send(10, kStart + 1ms);
  ASSERT_TRUE(Ack(11, {{0, 9}}, kStart + 1100us));
  EXPECT_EQ(lost, (Ranges{{0, 100}, {100, 200}, {100, 200}, {200, 300}}));
}

class ResendBackoffTest : public SentPacketsTest {
 protected:
  static constexpr SentRange kFresh{SentRange::Kind::kBulk, {}, {0, 100}};

  SentRange Resend() {
    SentRange sent_range = kFresh;
    backoff.OnResent(sent_range, 140, kStart);
    return sent_range;
  }

  ResendBackoff backoff{*this};
};

TEST_F(ResendBackoffTest, ManyLossesInOneRoundAreOneFailure) {
  const SentRange resent = Resend();
  for (int i = 0; i < 100; ++i) backoff.OnLost(resent);
  EXPECT_EQ(lost.size(), 100U);
}

TEST_F(ResendBackoffTest, HoldsFailedResendsUntilOneIsAcked) {
  for (int i = 0; i < ResendBackoff::kPromptRounds; ++i) backoff.OnLost(Resend());
  EXPECT_EQ(std::exchange(lost, {}).size(), ResendBackoff::kPromptRounds - 1U);
  EXPECT_EQ(backoff.held_bytes(SentRange::Kind::kBulk), 100U);
  EXPECT_EQ(backoff.held_bytes(SentRange::Kind::kWhole), 0U);

  backoff.OnAcked(kFresh);
  backoff.OnLost(kFresh);
  backoff.OnTime(kStart);
  EXPECT_EQ(std::exchange(lost, {}).size(), 1U) << "only the first loss goes at once";

  backoff.OnAcked(Resend());
  backoff.OnTime(kStart);
  EXPECT_EQ(lost.size(), 1U);
  EXPECT_EQ(backoff.deadline(), kNever);
}

class ReassemblerTest : public testing::Test, public Recipient, public Incoming {
 protected:
  ReassemblerTest() : Incoming(Role::kMessage) {}

  Admission OnMessage(OperationNumber /*number*/, const wire::MessageFrame& /*frame*/) override {
    ++messages;
    return {};
  }
  void Write(uint64_t /*offset*/, wire::Bytes bytes) override {
    ++writes;
    written += bytes.size();
  }
  void OnComplete(Incoming& /*message*/) override { ++completions; }
  FrameFate OnControl(const wire::Control& /*control*/) override { return control_fate; }

  void Expect(uint64_t size) {
    payloads.Expect(kFirst, PartialPayloads::Protocol::kRendezvous, *this, size);
  }
  FrameFate Message(uint64_t nth) {
    return reassembler.Accept(wire::MessageFrame{(kFirst + nth).wire()});
  }
  FrameFate Data(uint64_t offset, size_t size) {
    return reassembler.Accept(wire::DataFrame{kFirst, offset, Pattern(size)});
  }

  static constexpr OperationNumber kFirst{};
  PartialPayloads payloads;
  Reassembler reassembler{payloads, *this};
  FrameFate control_fate = FrameFate::kKept;
  int messages = 0;
  int writes = 0;
  size_t written = 0;
  int completions = 0;
};

TEST_F(ReassemblerTest, EachOperationTakesEffectOnceWithinTheWindow) {
  for (const uint64_t nth : {9, 0, 1}) EXPECT_EQ(Message(nth), FrameFate::kKept);
  for (const uint64_t nth : {9, 0, 1}) EXPECT_EQ(Message(nth), FrameFate::kDuplicate);
  EXPECT_EQ(Message(2 + kOperationWindow), FrameFate::kViolation);
  EXPECT_EQ(Message(1 + kOperationWindow), FrameFate::kKept);
  EXPECT_EQ(messages, 4);
}

TEST_F(ReassemblerTest, JoinsFragmentsCutAtAnySizeAndWritesNothingAfterwards) {
  Expect(100);
  EXPECT_EQ(Data(60, 41), FrameFate::kViolation);
  EXPECT_EQ(Data(60, 40), FrameFate::kKept);
  EXPECT_EQ(Data(70, 10), FrameFate::kDuplicate);
  EXPECT_EQ(Data(1, 70), FrameFate::kKept);
  EXPECT_EQ(completions, 0);
  EXPECT_EQ(Data(0, 5), FrameFate::kKept);
  EXPECT_EQ(Data(0, 100), FrameFate::kDuplicate);
  EXPECT_EQ(std::pair(writes, completions), std::pair(3, 1));
  EXPECT_EQ(written, 100);
}

TEST_F(ReassemblerTest, BoundsItsGapsButAlwaysLetsTheFirstBeFilled) {
  Expect(1 << 20);
  for (uint64_t i = 0; i <= PartialPayloads::kMaxGaps; ++i)
    ASSERT_EQ(Data(2 * i + 1, 1), FrameFate::kKept);
  EXPECT_EQ(Data(500'000, 1), FrameFate::kDeferred);
  EXPECT_EQ(Data(0, 1), FrameFate::kKept);
}

TEST_F(ReassemblerTest, AtItsBoundStillKeepsWhatOpensNoGap) {
  Expect(1 << 20);
  for (uint64_t i = 0; i <= PartialPayloads::kMaxGaps; ++i)
    ASSERT_EQ(Data(10 * i + 5, 1), FrameFate::kKept);
  EXPECT_EQ(Data(1001, 2), FrameFate::kDeferred);
  EXPECT_EQ(Data(1003, 2), FrameFate::kKept);
  EXPECT_EQ(Data(1006, 2), FrameFate::kKept);
}

TEST_F(ReassemblerTest, ADeferredControlIsOfferedAgain) {
  const wire::ControlFrame frame{kFirst.wire()};
  control_fate = FrameFate::kDeferred;
  EXPECT_EQ(reassembler.Accept(frame), FrameFate::kDeferred);
  control_fate = FrameFate::kKept;
  EXPECT_EQ(reassembler.Accept(frame), FrameFate::kKept);
  EXPECT_EQ(reassembler.Accept(frame), FrameFate::kDuplicate);
}

TEST(Outbox, JoinsEqualDatagramsAndGivesThemUpOneByOne) {
  Outbox outbox(1200);
  const Locator here = *Locator::From(Locator::Kind::kOpaque, Pattern(4, 1));
  const Locator there = *Locator::From(Locator::Kind::kOpaque, Pattern(4, 2));
  for (const size_t size : {100, 100, 40, 40}) outbox.Commit(here, size);
  outbox.Commit(there, 40);
  ASSERT_EQ(outbox.bursts().size(), 3U);
  EXPECT_EQ(outbox.bursts()[0].count(), 3U);
  outbox.Consume(2);
  EXPECT_EQ(outbox.bursts()[0].bytes.size(), 40U);
  outbox.Consume(2);
  EXPECT_EQ(outbox.bursts()[0].peer, there);
  outbox.Consume(1);
  EXPECT_TRUE(outbox.empty());
}

TEST(RailMeter, PacketsThatWereOnlyOvertakenDuringAPauseWereNotLostToAnOutage) {
  RailMeter meter;
  const auto arrive = [&](uint64_t offset, Duration at) {
    meter.OnArrival({PacketNumber() + offset, PacketNumber() + offset + 1}, 100, Time(at),
                    Time(at));
  };
  arrive(0, 1s);
  arrive(50, 2s);
  EXPECT_EQ(meter.counters().outage_missing, 49U);
  for (uint64_t late = 1; late < 50; ++late) arrive(late, 2s);
  EXPECT_EQ(meter.counters().outage_missing, 0U);
}

TEST(RailMeter, ALatePacketLeavesNoTraceOfLoss) {
  RailMeter meter;
  for (const uint64_t offset : {3, 1, 7, 5, 9, 4, 8}) {
    const PacketNumber number = PacketNumber() + offset;
    meter.OnArrival({number, number + 1}, 100, Time(1s), Time(1s));
  }
  const auto read = [&](Duration at) {
    const LinkCounters counters = meter.Read(Time(at)).counters;
    return std::tuple(counters.missing, counters.gaps, counters.singles, counters.awaited,
                      counters.overdue);
  };
  EXPECT_EQ(read(1s), std::tuple(1, 1, 1, 1, 0));
  EXPECT_EQ(read(3s), std::tuple(1, 1, 1, 0, 0));
  meter.OnArrival({PacketNumber() + 6, PacketNumber() + 7}, 100, Time(3s), Time(3s));
  EXPECT_EQ(read(3s), std::tuple(0, 1, 1, 0, 1));
}

TEST(Intake, ASenderWhosePacketsWaitInOurSocketKeepsItsShare) {
  for (const Duration waited : {Duration(), Duration(100ms)}) {
    Intake intake;
    Intake::Sender first(intake);
    Intake::Sender second(intake);
    first.Expect(1000, Time(1s));
    second.Expect(1000, Time(1100ms));
    second.NoteWait(waited);
    EXPECT_EQ(second.ShareOf(1 << 20, Time(1100ms)) != 0, waited > Duration());
  }
}

}  // namespace
}  // namespace holdfast
