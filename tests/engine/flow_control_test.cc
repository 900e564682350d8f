// What happens at each limit.

#include <deque>

#include "tests/support/simulated.h"

namespace holdfast {
namespace {

using enum StatusCode;

constexpr SendOptions Acked(Tag tag = 0) {
  return {.tag = tag, .level = CompletionLevel::kAcknowledged};
}

std::vector<Request> Flood(Node& from, PeerId to, const Buffer& message, size_t count) {
  std::vector<Request> sends;
  for (Tag tag = 0; tag < count; ++tag) sends.push_back(from->StartSend(to, message, Acked(tag)));
  return sends;
}

size_t CountDone(std::vector<Request>& requests) {
  return std::count_if(requests.begin(), requests.end(),
                       [](Request& r) { return r.WaitFor({}).has_value(); });
}

TEST(FlowControl, PayloadsPastTheLimitWaitAtTheSenderAndTheLastCanBeTakenFirst) {
  Pair pair({.limits = {.unexpected_bytes = 1 << 20}, .faults = "loss=5%"});
  const Buffer message = Pattern(16384);
  std::vector<Request> sends = Flood(pair.a, pair.a_to_b, message, 5000);
  pair.world.RunFor(5s);
  EXPECT_EQ(CountDone(sends), 64U) << "exactly the limit is stored";
  for (Tag tag = sends.size(); tag-- > 0;) {
    Buffer got(message.size());
    ASSERT_TRUE(Ok(pair.b->Receive(got, {.tag = tag}).status));
    ASSERT_EQ(got, message);
  }
  for (Request& send : sends) ASSERT_TRUE(Ok(send.Wait().status));
}

TEST(FlowControl, AFloodOfHeadersHoldsBackOnlyItsSender) {
  constexpr size_t kLimit = 1000;
  Pair pair({.limits = {.unexpected_messages = kLimit}});
  std::vector<Request> sends = Flood(pair.a, pair.a_to_b, {}, 20'000);
  pair.world.RunFor(5s);
  EXPECT_GE(CountDone(sends), kLimit);
  EXPECT_LE(CountDone(sends), kLimit + 2560);

  Node other(pair.world);
  const PeerId other_to_b = other.Add(pair.b);
  for (int i = 0; i < 5000; ++i) {
    Succeeds(other->Send(other_to_b, {}, {.context = 1}));
    ASSERT_TRUE(Ok(pair.b->Receive({}, {.context = 1}).status));
  }
  Buffer big(1 << 20);
  Request back = pair.b->StartSend(pair.b_to_a, big);
  EXPECT_TRUE(Ok(pair.a->Receive(big).status)) << "the held-back sender's pull needs no credit";
  for (Tag tag = 0; tag < sends.size(); ++tag) {
    ASSERT_EQ(pair.b->Receive({}, {.ignore = kIgnoreWholeTag}).message.tag, tag);
  }
}

TEST(FlowControl, IdlePeersCannotTieUpTheRoom) {
  sim::World world(1);
  Node sink(world, {.limits = {.unexpected_bytes = 1 << 20}});
  Buffer message(32768);
  std::deque<Node> idlers;
  for (int i = 0; i < 20; ++i) {
    Node& idler = idlers.emplace_back(world);
    Succeeds(idler->Send(idler.Add(sink), message));
    ASSERT_TRUE(Ok(sink->Receive(message).status));
  }
  Node latecomer(world);
  std::vector<Request> sends = Flood(latecomer, latecomer.Add(sink), message, 40);
  world.RunFor(1s);
  EXPECT_EQ(CountDone(sends), 32U);
}

TEST(FlowControl, AShortMessageWithCreditTakesOneTrip) {
  Pair pair({}, 1, {.latency = 1ms});
  ASSERT_TRUE(pair.Delivers(4000));
  for (int i = 0; i < 100; ++i) {
    pair.world.RunFor(10ms);
    const Time began = pair.world.now();
    ASSERT_TRUE(pair.Delivers(4000));
    ASSERT_LT(pair.world.now() - began, 2500us);
  }
}

TEST(FlowControl, PostsPastALimitAreToldToTryAgain) {
  Pair pair({.limits = {.operations = 4, .send_bytes = 1 << 17}});
  pair.Cut();
  const Buffer message(kMaxShortMessage);
  EXPECT_TRUE(Ok(pair.a->PostSend(pair.a_to_b, message, {.copy = true}, nullptr).status()));
  EXPECT_TRUE(Is(pair.a->PostSend(pair.a_to_b, message, {.copy = true}, nullptr).status(),
                 kTryAgain, "send_bytes"));
  std::vector<Request> sends;
  sends.reserve(3);
  for (int i = 0; i < 3; ++i) sends.push_back(pair.a->StartSend(pair.a_to_b, message));
  EXPECT_EQ(CountDone(sends), 0U) << "with no room for a copy, a buffered send waits";
  EXPECT_TRUE(Is(pair.a->StartSend(pair.a_to_b, {}).Wait().status, kTryAgain, "operations"));
  pair.Heal();
  EXPECT_TRUE(Ok(pair.a->Send(pair.a_to_b, {}).status)) << "a blocking call waits for room";

  for (int i = 0; i < 4; ++i) EXPECT_TRUE(Ok(pair.b->PostClaim({}, nullptr).status()));
  pair.world.RunFor(1s);
  EXPECT_TRUE(Is(pair.b->PostClaim({}, nullptr).status(), kTryAgain, "unread"));
}

TEST(FlowControl, ABlockingCallIsNotHeldUpByLimitsThatOnlyItsProgramCouldClear) {
  Pair pair({.limits = {.operations = 4}});
  Buffer big(100'000);
  std::vector<Request> filling;
  for (int i = 0; i < 4; ++i) {
    filling.push_back(pair.a->StartReceive({}, {.tag = 1}));
    filling.push_back(pair.a->StartSend(pair.a_to_b, big, {.tag = 1}));
  }
  ASSERT_TRUE(Is(pair.a->StartReceive({}).Wait().status, kTryAgain, "Limits::operations"));
  EXPECT_TRUE(Ok(pair.a->Send(pair.a_to_b, {}, {.copy = true}).status));
  Succeeds(pair.b->Send(pair.b_to_a, {}));
  EXPECT_TRUE(Ok(pair.a->Receive({}).status));
}

TEST(FlowControl, AStallAtThePeersLimitNamesItsSetting) {
  Pair pair({.limits = {.unexpected_messages = 10}});
  const std::vector<Request> sends = Flood(pair.a, pair.a_to_b, {}, 3000);
  pair.world.RunFor(10s);
  EXPECT_EQ(CountLogged(pair.world, "FI_HOLDFAST_UNEXPECTED_MESSAGES"), 1);
}

}  // namespace
}  // namespace holdfast
