// What sends and receives mean, through the public API.

#include <array>
#include <numeric>

#include "tests/support/simulated.h"

namespace holdfast {
namespace {

using enum StatusCode;
using enum CompletionLevel;

constexpr size_t kLong = 300'000;

class Messages : public testing::Test, public Pair {};

// Tiny, whole, fragmented and long.
class MessagesOfSize : public Messages, public testing::WithParamInterface<size_t> {
 protected:
  const Buffer sent = Pattern(GetParam());
  Buffer got = Buffer(GetParam());
};
INSTANTIATE_TEST_SUITE_P(, MessagesOfSize, testing::Values(10, 1000, 20'000, kLong));

TEST_F(Messages, EverySizeAroundEachBoundaryArrives) {
  for (const size_t boundary : {2, 64, 1024, 1433, 2 * 1433, 65536, 46 * 1433}) {
    for (size_t size = boundary - std::min<size_t>(boundary, 12); size <= boundary + 2; ++size) {
      ASSERT_TRUE(Delivers(size, size));
    }
  }
}

TEST_P(MessagesOfSize, AnUnexpectedOneIsProbedThenReceivedWithItsMetadata) {
  Request send = a->StartSend(a_to_b, sent, {.context = 5, .tag = 77, .immediate = ~uint64_t{0}});
  world.RunFor(10ms);
  EXPECT_FALSE(Must(b->Probe({.context = 4, .tag = 77})));
  EXPECT_EQ(Must(b->Probe({.context = 5, .tag = 77})).value().size, sent.size());

  const Completion received = b->Receive(got, {.context = 5, .ignore = kIgnoreWholeTag});
  EXPECT_TRUE(Ok(received.status));
  EXPECT_EQ(got, sent);
  const MessageInfo& info = received.message;
  EXPECT_EQ(std::tuple(info.peer, info.context, info.tag, info.immediate),
            std::tuple(b_to_a, 5, 77, ~uint64_t{0}));
  EXPECT_TRUE(Ok(send.Wait().status));
  EXPECT_EQ(b->counters().messages_unexpected, 1U);
}

TEST_P(MessagesOfSize, TruncationFillsTheBufferAndNoMore) {
  for (const size_t room : {size_t{0}, sent.size() / 2}) {
    for (const Duration head_start : {0ms, 10ms}) {
      Request send = a->StartSend(a_to_b, sent, {.level = kMatched});
      world.RunFor(head_start);
      Buffer expected(sent.size());
      got = expected;
      std::copy_n(sent.begin(), room, expected.begin());
      const Completion received = b->Receive({got.data(), room});
      EXPECT_TRUE(Is(received.status, kTruncated));
      EXPECT_EQ(std::pair(received.received, received.message.size), std::pair(room, sent.size()));
      EXPECT_EQ(got, expected);
      EXPECT_TRUE(Ok(send.Wait().status));
    }
  }
}

TEST_P(MessagesOfSize, ScatterListsNeedNotAgree) {
  const std::span<const std::byte> from = sent;
  const std::span<std::byte> to = got;
  const std::vector<SendBuffers::Part> gather = {from.first(3), {}, from.subspan(3)};
  const std::vector<ReceiveBuffers::Part> scatter = {to.subspan(7), to.first(7)};
  Request send = a->StartSend(a_to_b, std::span(gather));
  EXPECT_TRUE(Ok(b->Receive(std::span(scatter)).status));
  std::rotate(got.begin(), got.begin() + 7, got.end());
  EXPECT_EQ(got, sent);
}

TEST_P(MessagesOfSize, AMatchedSendWaitsForTheReceive) {
  Request send = a->StartSend(a_to_b, sent, {.level = kMatched});
  EXPECT_FALSE(send.WaitFor(5s));
  EXPECT_TRUE(Ok(b->Receive(got).status));
  EXPECT_TRUE(Ok(send.Wait().status));
}

TEST_P(MessagesOfSize, AClaimedOneIsOutOfOtherReceivesReach) {
  Request send = a->StartSend(a_to_b, sent, {.level = kMatched});
  const MessageInfo claimed = b->Claim().message;
  EXPECT_EQ(claimed.size, sent.size());
  Request other = b->StartReceive({});
  EXPECT_FALSE(other.WaitFor(1s));
  EXPECT_TRUE(Ok(b->ReceiveClaimed(got, claimed.claim).status));
  EXPECT_EQ(got, sent);
  EXPECT_TRUE(Ok(send.Wait().status));
  EXPECT_TRUE(Is(b->ReceiveClaimed(got, claimed.claim).status, kInvalidArgument));
}

TEST_P(MessagesOfSize, ReleasingAContextEndsWhatWaitsInIt) {
  Request send = a->StartSend(a_to_b, sent, {.context = 1, .level = kMatched});
  Request doomed = b->StartReceive({}, {.context = 1, .tag = 9});
  Request spared = b->StartReceive({}, {.context = 9});
  world.RunFor(10ms);
  b->ReleaseContext(1);
  EXPECT_TRUE(Is(doomed.Wait().status, kCancelled, "released"));
  EXPECT_TRUE(Is(send.Wait().status, kCancelled, "without receiving"));
  EXPECT_FALSE(Must(b->Probe({.context = 1})));
  EXPECT_FALSE(spared.WaitFor(1s));
}

TEST_F(Messages, BufferedCompletesAtOnceAndAcknowledgedOnlyOnArrival) {
  Cut();
  Buffer buffer = Pattern(kMaxShortMessage);
  EXPECT_TRUE(a->StartSend(a_to_b, buffer).WaitFor({}));
  std::fill(buffer.begin(), buffer.end(), std::byte{0});
  Request acknowledged = a->StartSend(a_to_b, buffer, {.level = kAcknowledged});
  EXPECT_FALSE(acknowledged.WaitFor(1s));
  Heal();
  EXPECT_TRUE(Ok(acknowledged.Wait().status)) << "with no receive posted";
  EXPECT_TRUE(Ok(b->Receive(buffer).status));
  EXPECT_EQ(buffer, Pattern(kMaxShortMessage));
}

TEST_F(Messages, ALostMessageHoldsUpItsContextButNotAnother) {
  ASSERT_TRUE(Delivers(1));
  const Buffer marked = Pattern(16, 99);
  world.network().SetFilter([&](const sim::Network::Datagram& datagram) {
    return std::search(datagram.bytes.begin(), datagram.bytes.end(), marked.begin(),
                       marked.end()) == datagram.bytes.end();
  });
  for (const SendOptions& options : {SendOptions{0, 1}, {0, 2}, {1, 3}}) {
    Succeeds(a->Send(a_to_b, {marked.data(), options.tag == 1 ? marked.size() : 0}, options));
    a.domain.Poll();
  }
  EXPECT_EQ(b->Claim({.context = 1, .ignore = kIgnoreWholeTag}).message.tag, 3U);
  EXPECT_FALSE(Must(b->Probe({.ignore = kIgnoreWholeTag})));
  Heal();
  for (const Tag tag : {1, 2}) EXPECT_EQ(b->Claim({.ignore = kIgnoreWholeTag}).message.tag, tag);
  EXPECT_EQ(b->counters().messages_out_of_order, 1U);
}

TEST_F(Messages, OnlyWhatHasNotStartedCanBeCancelled) {
  int mine = 0;
  const OperationId unsent =
      Must(a->PostSend(a_to_b, {}, {.tag = 1, .level = kAcknowledged}, &mine));
  EXPECT_TRUE(a->Cancel(unsent));
  EXPECT_FALSE(a->Cancel(unsent));
  const Completion cancelled = a.Next();
  EXPECT_TRUE(Is(cancelled.status, kCancelled));
  EXPECT_EQ(std::pair(cancelled.user_data, cancelled.may_have_arrived),
            std::pair(static_cast<void*>(&mine), false));

  Request first = b->StartReceive({}, {.ignore = kIgnoreWholeTag});
  Request second = b->StartReceive({}, {.ignore = kIgnoreWholeTag});
  EXPECT_TRUE(first.Cancel());
  EXPECT_TRUE(Is(first.Wait().status, kCancelled));
  Succeeds(a->Send(a_to_b, {}, {.tag = 2}));
  EXPECT_EQ(second.Wait().message.tag, 2U);
  EXPECT_FALSE(a->StartSend(a_to_b, {}, {.level = kMatched}).Cancel());
}

TEST_F(Messages, ADestroyedSendNeverReadsItsBufferAgain) {
  ASSERT_TRUE(Delivers(1));
  Cut();
  for (const size_t size : {size_t{5000}, kLong}) {
    Buffer buffer = Pattern(size);
    static_cast<void>(a->StartSend(a_to_b, buffer, {.level = kAcknowledged}));
    std::fill(buffer.begin(), buffer.end(), std::byte{0});
    a.domain.Poll();
  }
  Heal();
  Buffer got(5000);
  EXPECT_TRUE(Ok(b->Receive(got).status));
  EXPECT_EQ(got, Pattern(5000));
  EXPECT_TRUE(Ok(a->Close())) << "a withdrawn message is not waited for";
}

TEST_F(Messages, EitherSideCanGiveUpInMidTransfer) {
  const Buffer sent = Pattern(20'000'000);
  Buffer got(sent.size());
  std::optional<Request> send = a->StartSend(a_to_b, sent);
  std::optional<Request> receive = b->StartReceive(got);
  ASSERT_FALSE(receive->WaitFor(2ms));
  EXPECT_FALSE(receive->Cancel());
  receive.reset();
  const Buffer at_release = got;
  EXPECT_TRUE(Ok(send->Wait().status));
  EXPECT_TRUE(got == at_release);

  send = a->StartSend(a_to_b, sent);
  receive = b->StartReceive(got);
  ASSERT_FALSE(receive->WaitFor(2ms));
  send.reset();
  EXPECT_TRUE(Is(receive->Wait().status, kCancelled, "gave the message up"));
  EXPECT_TRUE(Delivers(kLong));
}

TEST_F(Messages, AnEndpointCanSendToItself) {
  const Buffer sent = Pattern(kLong);
  Buffer got(kLong);
  const PeerId self = a.Add(a);
  Request send = a->StartSend(self, sent);
  EXPECT_EQ(a->Receive(got, {self}).message.peer, self);
  EXPECT_EQ(got, sent);
  EXPECT_TRUE(Ok(send.Wait().status));
  EXPECT_TRUE(Ok(a->Close()));
}

TEST_F(Messages, OneThatIsHeldForABurstLeavesWhenItsCompletionIsRead) {
  ASSERT_TRUE(Delivers(1));
  world.RunFor(1ms);
  const uint64_t before = a->counters().sent;
  for (uint64_t sends = 1; sends <= 3; ++sends) {
    Must(a->PostSend(a_to_b, {}, {}, nullptr));
    if (sends > 1) Must(a->PostSend(a_to_b, {}, {}, nullptr));
    std::array<Completion, 2> completions;
    ASSERT_GT(a.queue.Read(completions), 0U);
    EXPECT_EQ(a->counters().sent - before, 2 * sends - 1);
  }
}

TEST_F(Messages, ABurstSharesDatagrams) {
  ASSERT_TRUE(Delivers(1));
  const uint64_t before = a->counters().sent;
  const Buffer word(8);
  for (int i = 0; i < 100; ++i) Succeeds(a->Send(a_to_b, word));
  EXPECT_EQ(a->counters().sent - before, 1U) << "the first leaves at once";
  for (int i = 0; i < 100; ++i) ASSERT_EQ(b->Claim().message.size, 8U);
  EXPECT_LE(a->counters().sent - before, 4U);
}

TEST_F(Messages, BadCallsAreRefusedWithTheReason) {
  const std::vector<SendBuffers::Part> parts(kMaxBufferParts + 1);
  const Buffer big(kLong);
  EXPECT_TRUE(Is(a->Send(PeerId{12345}, {}).status, kInvalidArgument, "no such peer"));
  EXPECT_TRUE(Is(a->Send(kAnyPeer, {}).status, kInvalidArgument, "no such peer"));
  EXPECT_TRUE(Is(a->Receive({}, {PeerId{12345}}).status, kInvalidArgument, "no such peer"));
  EXPECT_TRUE(Is(a->Send(a_to_b, std::span(parts)).status, kInvalidArgument, "1024 parts"));
  EXPECT_TRUE(Is(a->Receive({nullptr, 5}).status, kInvalidArgument, "null"));
  EXPECT_TRUE(Is(a->Send(a_to_b, {big.data(), SIZE_MAX}).status, kInvalidArgument, "256 TiB"));
  EXPECT_TRUE(Is(a->Send(a_to_b, big, {.copy = true}).status, kInvalidArgument, "copied"));
  const Address opaque{.locators = {*Locator::From(Locator::Kind::kOpaque, Pattern(4))}};
  EXPECT_TRUE(Is(a->AddPeer(opaque).status(), kInvalidArgument, "kind"));
  EXPECT_TRUE(Is(a.domain.OpenEndpoint({.faults = "loss"}).status(), kInvalidArgument, "fault"));
  EXPECT_TRUE(Is(a.domain.OpenEndpoint({.limits = {.send_bytes = 1}}).status(), kInvalidArgument,
                 "send_bytes"));
  EXPECT_TRUE(Is(a.domain.OpenEndpoint({}, b.queue).status(), kInvalidArgument, "another domain"));
}

// The lists name one buffer many times, so little memory is needed. The two ends are distinct: an
// offset cut to 32 bits would put the tail's bytes in the head.
TEST(HugeMessage, GoesBeyond4GiB) {
  Pair pair({}, 1, {.bits_per_second = 1'000'000'000'000, .max_datagram = 65000});
  constexpr size_t kPart = size_t{8} << 20;
  const std::array<Buffer, 3> sent = {Pattern(kPart, 1), Pattern(kPart, 2), Pattern(kPart, 3)};
  std::array<Buffer, 3> got = {Buffer(kPart), Buffer(kPart), Buffer(kPart)};
  std::vector<SendBuffers::Part> gather(513, sent[1]);
  std::vector<ReceiveBuffers::Part> scatter(513, got[1]);
  std::tie(gather.front(), gather.back()) = std::tie(sent[0], sent[2]);
  std::tie(scatter.front(), scatter.back()) = std::tie(got[0], got[2]);

  Request send = pair.a->StartSend(pair.a_to_b, std::span(std::as_const(gather)));
  EXPECT_EQ(pair.b->Receive(std::span(std::as_const(scatter))).received,
            (uint64_t{4} << 30) + kPart);
  EXPECT_TRUE(got == sent);
  EXPECT_TRUE(Ok(send.Wait().status));
}

TEST(ReceiveMany, KeepsItsPlaceAndPacksMessagesThroughFaults) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Pair pair(WithFaults("loss=10% reorder=20%", seed), seed);
    const std::vector<size_t> sizes = {10, 100'000, 0, 3000, 20, 7};
    std::vector<Buffer> sent;
    std::vector<Request> sends;
    for (const size_t size : sizes) {
      sent.push_back(Pattern(size, size));
      sends.push_back(pair.a->StartSend(pair.a_to_b, sent.back(), {.immediate = sent.size() - 1}));
    }
    if (seed % 2 == 0) pair.world.RunFor(1s);
    Buffer buffer(103'020);
    Must(pair.b->PostReceiveMany(buffer, /*min_free=*/5, {}, nullptr));
    Buffer after(7);
    Request later = pair.b->StartReceive(after);
    for (int left = 5; left-- > 0;) {
      const Completion got = pair.b.Next();
      const size_t nth = got.message.immediate.value();
      ASSERT_EQ(nth, 4 - left);
      ASSERT_TRUE(Is(got.status, nth == 4 ? StatusCode::kTruncated : StatusCode::kOk));
      ASSERT_EQ(got.more, left > 0);
      ASSERT_EQ(got.offset, std::accumulate(sizes.begin(), sizes.begin() + nth, size_t{0}));
      ASSERT_EQ(got.received, nth == 4 ? 10 : sizes[nth]);
      ASSERT_TRUE(
          std::equal(sent[nth].begin(), sent[nth].begin() + got.received, &buffer[got.offset]));
    }
    EXPECT_EQ(later.Wait().message.immediate, 5U);
  }
}

TEST(ReceiveMany, IsCancelledOnlyAfterTheMessagesThatItMatched) {
  Pair pair;
  const Buffer sent = Pattern(100'000);
  Request send = pair.a->StartSend(pair.a_to_b, sent);
  pair.world.RunFor(1s);
  Buffer buffer(1'000'000);
  const OperationId id = Must(pair.b->PostReceiveMany(buffer, 1, {}, nullptr));
  EXPECT_TRUE(pair.b->Cancel(id));
  EXPECT_FALSE(pair.b->Cancel(id));
  const Completion message = pair.b.Next();
  EXPECT_EQ(std::tuple(message.received, message.more), std::tuple(sent.size(), true));
  const Completion end = pair.b.Next();
  EXPECT_EQ(std::tuple(end.status.code(), end.more), std::tuple(StatusCode::kCancelled, false));
}

TEST(ReceiveMany, ReleasingBuffersLeavesThemUntouchedAndReportsNothing) {
  Pair pair;
  const Buffer sent = Pattern(100'000);
  Request send = pair.a->StartSend(pair.a_to_b, sent);
  pair.world.RunFor(1s);
  Buffer buffer(1'000'000);
  Must(pair.b->PostReceiveMany(buffer, 1, {}, nullptr));
  pair.b->ReleaseBuffers();
  EXPECT_TRUE(Ok(send.Wait().status));
  EXPECT_TRUE(buffer == Buffer(buffer.size()));
  Completion none;
  EXPECT_EQ(pair.b.queue.Read({&none, 1}, 1s), 0U);
}

}  // namespace
}  // namespace holdfast
