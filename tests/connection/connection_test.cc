// The states of a connection, between two sides whose datagrams the test carries by hand.

#include "connection/connection.h"

#include <algorithm>
#include <cerrno>
#include <vector>

#include "connection/acceptor.h"
#include "connection/connection_table.h"
#include "connection/demultiplexer.h"
#include "connection/liveness.h"
#include "connection/peer_directory.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

using enum Connection::State;
using States = std::vector<Connection::State>;

constexpr Time kStart(1h);
constexpr Duration kPeerTimeout = 10s;

// The connection layer of one endpoint, with nothing above it but a record of what it was told.
struct Side final : ConnectionHandler {
  explicit Side(uint64_t seed, const std::string& job = "")
      : identity{
            .random = Random(seed),
            .job_key = job,
            .interfaces = {{{.locator = *Locator::From(Locator::Kind::kOpaque, Pattern(4, seed)),
                             .receive_buffer = 1 << 20}}},
            .needs_token = false} {}

  wire::Allowances Allow(const Connection& /*connection*/) override { return allowances; }
  void OnOpen(Connection& /*connection*/) override { ++opened; }
  void OnClosed(Connection& /*connection*/, std::span<Incoming* const> /*sinks*/,
                std::span<const InlineMessage> /*undelivered*/) override {
    ++closed;
  }
  void OnMerged(Connection& /*alias*/, Connection& /*real*/) override { ++merged; }
  void OnRemoved(Connection& /*connection*/) override {}
  Admission OnMessage(Connection& /*connection*/, OperationNumber /*number*/,
                      const wire::MessageFrame& /*frame*/) override {
    ++received;
    return {};
  }
  void OnComplete(Incoming& /*sink*/) override {}
  FrameFate OnWithdrawn(Incoming& /*sink*/) override { return FrameFate::kKept; }
  FrameFate OnCredit(Connection& /*connection*/, const wire::Control& /*control*/) override {
    return FrameFate::kKept;
  }
  void OnWritable(Connection& /*connection*/, Time /*now*/) override {}
  void OnSendFinished(Connection& /*connection*/, Outgoing& /*message*/) override { ++sent; }
  void OnInlineDelivered(Connection& /*connection*/, uint32_t /*count*/) override {}
  Demand DemandOn(const Connection& /*connection*/) const override { return demand; }
  bool AnswersAtOnce(const Connection& /*connection*/) const override { return false; }
  bool HoldsMessagesFrom(const Connection& /*connection*/) const override { return false; }

  Connection& Add(const Address& address) { return *table.Find(Must(directory.Add(address))); }

  // Does what is due, and hands the datagrams to `peer`. Without one they are lost.
  void Step(Time now, Side* peer) {
    scheduler.Poll(now);
    while (ConnectionScheduler::Client* due = scheduler.PopDue())
      static_cast<Connection*>(due)->Service(now);
    for (Outbox& outbox = outboxes[0]; !outbox.empty(); outbox.Consume(1), ++datagrams) {
      const wire::Bytes bytes = outbox.bursts()[0][0];
      if (peer != nullptr)
        peer->demultiplexer.OnTransportEvent(
            0, {{identity.interfaces[0].locator, bytes, bytes.size()}}, now);
    }
  }

  Demand demand;
  wire::Allowances allowances;
  int opened = 0;
  int closed = 0;
  int merged = 0;
  int sent = 0;
  int received = 0;
  int datagrams = 0;

  Handshaker::Identity identity;
  Counters counters;
  Outboxes outboxes{identity.interfaces};
  Handshaker self{identity, outboxes};
  ChannelFactory channels{self, outboxes, counters};
  ConnectionScheduler scheduler;
  EventLog log{self.interfaces()};
  ConnectionTable table{0};
  PeerDirectory directory{table,
                          self,
                          *this,
                          10,
                          [this](const Address& address) -> Connection& {
                            return table.Create(address, Patience{kPeerTimeout}, self, channels,
                                                scheduler, log, *this);
                          },
                          [] { return PeerDirectory::QueueFill::kNone; }};
  Acceptor acceptor{self, table, directory, log, counters};
  Demultiplexer demultiplexer{self, table, acceptor, log, counters};
};

class ConnectionTest : public testing::Test {
 protected:
  // Runs both sides, and records the states that their connections pass through.
  void Run(Duration time) {
    for (const Time end = now + time; now < end; now += 1ms) {
      a.Step(now, b_hears ? &b : nullptr);
      Record();
      b.Step(now, a_hears ? &a : nullptr);
      Record();
    }
  }
  void Record() {
    if (a_states.back() != to_b.state()) a_states.push_back(to_b.state());
    if (b_states.back() != to_a.state()) b_states.push_back(to_a.state());
  }
  void Connect() {
    to_b.Open();
    Run(10ms);
    ASSERT_EQ(to_b.state(), kOpen);
  }

  Time now = kStart;
  Outgoing message;
  Side a{1};
  Side b{2};
  Connection& to_b = a.Add(b.self.address());
  Connection& to_a = b.Add(a.self.address());
  bool a_hears = true;
  bool b_hears = true;
  States a_states{kIdle};
  States b_states{kIdle};
};

TEST_F(ConnectionTest, CostsNothingUntilItIsUsedNorOnceItIsQuiet) {
  Run(10ms);
  EXPECT_EQ(a.datagrams + b.datagrams, 0);
  Connect();
  EXPECT_EQ(a.datagrams + b.datagrams, 4);
  EXPECT_EQ(std::min(a.scheduler.deadline(), b.scheduler.deadline()), kNever);
}

TEST_F(ConnectionTest, PassesThroughEachStageInOrder) {
  Connect();
  to_b.Close();
  Run(10ms);
  EXPECT_EQ(a_states, (States{kIdle, kDialing, kOpen, kClosing, kClosed}));
  EXPECT_EQ(b_states, (States{kIdle, kOpen, kDraining, kClosed}));
  EXPECT_TRUE(Is(to_a.end_status(), StatusCode::kPeerClosed));
  EXPECT_EQ(std::vector({a.opened, a.closed, b.opened, b.closed}), std::vector(4, 1));
}

TEST_F(ConnectionTest, CrossedDialsMakeOneConnection) {
  to_a.Open();
  Connect();
  to_a.Send(message);
  to_a.OnPosted(now);
  Run(10ms);
  EXPECT_EQ(std::vector({a.opened, b.opened, b.sent, a.received}), std::vector(4, 1));
}

TEST_F(ConnectionTest, ACloseWaitsForWhatIsStillBeingSent) {
  Connect();
  a.demand.sending = true;
  to_b.Close();
  Run(3s);
  EXPECT_EQ(to_b.state(), kOpen);
  a.demand.sending = false;
  to_b.Wake();
  Run(10ms);
  EXPECT_EQ(to_b.state(), kClosed);
}

TEST_F(ConnectionTest, DrainsItsOwnDataBeforeItAnswersAClose) {
  Connect();
  a_hears = false;
  to_a.Send(message);
  to_a.OnPosted(now);
  to_b.Close();
  Run(1s);
  EXPECT_EQ(to_a.state(), kDraining);
  a_hears = true;
  Run(1s);
  EXPECT_EQ(std::pair(to_a.state(), to_b.state()), std::pair(kClosed, kClosed));
  EXPECT_EQ(std::pair(b.sent, a.received), std::pair(1, 1));
}

TEST_F(ConnectionTest, AnUnansweredCloseLingersForTwoSeconds) {
  Connect();
  b_hears = false;
  to_b.Close();
  Run(1900ms);
  EXPECT_EQ(to_b.state(), kClosing);
  Run(200ms);
  EXPECT_TRUE(Is(to_b.end_status(), StatusCode::kPeerClosed));
}

TEST_F(ConnectionTest, OnlyAPeerThatIsAwaitedCanTimeOut) {
  Connect();
  a_hears = b_hears = false;
  a.demand.receiving = true;
  to_b.OnAwaited();
  Run(kPeerTimeout + 1s);
  EXPECT_TRUE(Is(to_b.end_status(), StatusCode::kPeerLost, "has been silent for 10s"));
  EXPECT_EQ(to_a.state(), kOpen);
}

TEST_F(ConnectionTest, ADialThatIsNeverAnsweredEnds) {
  b_hears = false;
  to_b.Open();
  Run(kPeerTimeout + 1s);
  EXPECT_EQ(a_states, (States{kIdle, kDialing, kClosed}));
  EXPECT_TRUE(Is(to_b.end_status(), StatusCode::kPeerLost, "has not answered"));
  EXPECT_EQ(a.opened, 0);
}

TEST_F(ConnectionTest, AnAbortIsToldToThePeer) {
  Connect();
  to_b.Abort(StatusCode::kPeerLost, "was removed", Connection::Reason::kAborted);
  Run(1ms);
  EXPECT_TRUE(Is(to_a.end_status(), StatusCode::kPeerLost, "without closing"));
}

TEST_F(ConnectionTest, KeepsWhatThePeerAllows) {
  a.allowances = {.messages = 1, .bytes = 2, .free_payload = 3, .rma_window = 4};
  b.allowances = {.messages = 5, .bytes = 6, .free_payload = 7, .rma_window = 8};
  Connect();
  EXPECT_EQ(to_a.peer_allows(), a.allowances);
  EXPECT_EQ(to_b.peer_allows(), b.allowances);
}

TEST_F(ConnectionTest, AClosedPortIsBelievedOnlyIfItQuotesOurDatagramAndThePeerStaysSilent) {
  Connect();
  const auto report_for_a_second = [&](wire::ConnectionId quoted) {
    Buffer quote(48);
    wire::PacketWriter(quote).Finish({.connection = quoted});
    for (int i = 0; i < 100; ++i) {
      a.demultiplexer.OnTransportEvent(
          0, {.burst = {b.self.address().locators[0], quote}, .error = ECONNREFUSED}, now);
      Run(10ms);
    }
  };
  const wire::ConnectionId ours = to_a.incoming_id().value();
  report_for_a_second(ours);
  b_hears = false;
  report_for_a_second(wire::ConnectionId{12345});
  EXPECT_EQ(to_b.state(), kOpen);
  report_for_a_second(ours);
  EXPECT_TRUE(Is(to_b.end_status(), StatusCode::kPeerLost, "is gone"));
}

TEST_F(ConnectionTest, AnAliasMergesIntoThePeerThatAnswers) {
  Connect();
  Connection& alias = a.Add({.locators = {*Locator::From(Locator::Kind::kOpaque, Pattern(4, 9))}});
  alias.Open();
  Run(10ms);
  EXPECT_EQ(alias.state(), kMerged);
  EXPECT_EQ(a.table.Find(alias.id()), &to_b);
  EXPECT_EQ(std::pair(a.opened, a.merged), std::pair(1, 1));
}

TEST_F(ConnectionTest, AnotherJobRefuses) {
  Side foreign(3, "another job");
  Connection& refused = a.Add(foreign.self.address());
  refused.Open();
  a.Step(now, &foreign);
  foreign.Step(now, &a);
  EXPECT_TRUE(Is(refused.end_status(), StatusCode::kPeerLost, "another job"));
  EXPECT_EQ(foreign.table.size(), 0U);
}

TEST_F(ConnectionTest, OneToItselfOpensAndDeliversWithoutADatagram) {
  Connection& own = a.Add(a.self.address());
  own.Open();
  ASSERT_EQ(own.state(), kOpen);
  own.Send(message);
  own.OnPosted(now);
  a.Step(now, nullptr);
  EXPECT_EQ(std::vector({a.sent, a.received, a.datagrams}), std::vector({1, 1, 0}));
}

TEST_F(ConnectionTest, AnAliasOfItselfLeavesNoTimerBehind) {
  Connection& own = a.Add({.locators = {*Locator::From(Locator::Kind::kOpaque, Pattern(4, 9))}});
  own.Open();
  for (int step = 0; step < 3; ++step) a.Step(now, &a);
  EXPECT_TRUE(own.is_self() && own.state() == kOpen);
  EXPECT_EQ(a.scheduler.deadline(), kNever);
}

TEST(Liveness, OurOwnPauseIsNotThePeersSilence) {
  Liveness liveness(10s);
  liveness.OnTime(kStart, /*awaiting=*/true);
  const Time resumed = kStart + 1h;
  Time now = resumed;
  while (liveness.OnTime(now, /*awaiting=*/true) != Liveness::Verdict::kTimedOut)
    now = liveness.deadline();
  EXPECT_GE(now - resumed, 9s);
  EXPECT_LE(now - resumed, 10s);
}

TEST(Liveness, ARefusalCountsOnlyIfItPersists) {
  Liveness liveness(10s);
  EXPECT_FALSE(liveness.OnRefused(kStart, true));
  liveness.OnHeard(kStart + 1ms);
  EXPECT_FALSE(liveness.OnRefused(kStart + 1s, true));
  EXPECT_TRUE(liveness.OnRefused(kStart + 2s, true));
}

TEST(Liveness, ADyingPeersLastWordDoesNotCostASecondRefusal) {
  Liveness liveness(1h);
  liveness.OnTime(kStart, /*awaiting=*/true);
  EXPECT_FALSE(liveness.OnRefused(kStart, true));
  liveness.OnHeard(kStart + 1ms);
  while (liveness.deadline() < kStart + 1s) liveness.OnTime(liveness.deadline(), /*awaiting=*/true);
  EXPECT_TRUE(liveness.OnRefused(kStart + 1s, true));
}

TEST(BurstDetector, HoldsWhatFollowsCloselyWithNoPollBetween) {
  BurstDetector bursts;
  const Time start{1h};
  EXPECT_FALSE(bursts.OnPost(1, start));
  EXPECT_TRUE(bursts.OnPost(1, start + 1us));
  bursts.OnRelease(start + 2us);
  EXPECT_FALSE(bursts.OnPost(2, start + 3us));
  EXPECT_FALSE(bursts.OnPost(2, start + 100us));
}

TEST(BurstDetector, HoldsTheFirstPostTooButOnlyAfterALongBurst) {
  BurstDetector bursts;
  const Time start{1h};
  EXPECT_FALSE(bursts.OnPost(1, start));
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(bursts.Join() || bursts.OnPost(1, start));
  bursts.OnRelease(start);
  EXPECT_TRUE(bursts.OnPost(2, start + 1ms));
  bursts.OnRelease(start + 1ms);
  EXPECT_FALSE(bursts.OnPost(3, start + 2ms));
}

TEST(BurstDetector, SoonStopsHoldingForAProgramThatSendsTwiceAndThenComputes) {
  BurstDetector bursts;
  int held = 0;
  for (uint64_t step = 0; step < 1000; ++step) {
    const Time now = Time{1h} + step * 3ms;
    bursts.OnPost(step, now);
    held += bursts.OnPost(step, now + 1us) ? 1 : 0;
    bursts.OnRelease(now + 2ms);
  }
  EXPECT_GT(held, 0);
  EXPECT_LT(held, 15);
}

}  // namespace
}  // namespace holdfast
