// An endpoint that is its own peer.

#include "tests/support/simulated.h"

namespace holdfast {
namespace {

using enum StatusCode;

class OwnSends : public testing::Test {
 protected:
  sim::World world_{1};
  Node node_{world_,
             {.limits = {.send_bytes = Limits::kMinBytes,
                         .unexpected_bytes = Limits::kMinBytes,
                         .unexpected_messages = 1}}};
  const PeerId self_ = node_.Add(node_);
};

TEST_F(OwnSends, CompleteWithinTheCallAtEverySizeAndCannotBeCancelled) {
  for (const size_t size : {0, 64, 65, 1025, 65'536, 65'537, 3'000'000}) {
    for (const auto level : {CompletionLevel::kBuffered, CompletionLevel::kAcknowledged}) {
      Buffer sent = Pattern(size, size);
      const OperationId send = Must(node_->PostSend(self_, sent, {.level = level}, nullptr));
      EXPECT_FALSE(node_->Cancel(send));
      std::ranges::fill(sent, std::byte{});
      EXPECT_TRUE(Ok(node_.Next().status));
      Buffer got(size);
      EXPECT_TRUE(Ok(node_->Receive(got, {self_}).status));
      EXPECT_TRUE(got == Pattern(size, size)) << size;
    }
  }
  EXPECT_EQ(world_.elapsed(), 0s);
  EXPECT_EQ(node_->counters().sent, 0U);
}

TEST_F(OwnSends, OneThatWaitsForItsMatchIsCompleteOnceItHasBeenReceived) {
  Buffer message = Pattern(100'000);
  Buffer got(message.size());
  Request send = node_->StartSend(self_, message, {.level = CompletionLevel::kMatched});
  EXPECT_FALSE(send.WaitFor(1s));
  Succeeds(node_->Receive(got));
  EXPECT_TRUE(send.WaitFor({}));
}

TEST_F(OwnSends, MeetNoLimitOnMemoryAndKeepTheirOrder) {
  constexpr Tag kMessages = 6000;
  for (Tag tag = 0; tag < kMessages; ++tag) {
    const Buffer sent = Pattern(200, tag);
    ASSERT_TRUE(Ok(node_->TrySend(self_, sent, {.tag = tag})));
  }
  Buffer got(200);
  Succeeds(node_->Receive(got, {.tag = kMessages - 1}));
  for (Tag tag = 0; tag < kMessages - 1; ++tag) {
    ASSERT_EQ(node_->Receive(got, {.ignore = kIgnoreWholeTag}).message.tag, tag);
    ASSERT_EQ(got, Pattern(200, tag));
  }
  EXPECT_EQ(world_.elapsed(), 0s);
}

TEST_F(OwnSends, ACloseDoesNotWaitForALongOneThatWasNeverReceived) {
  const Buffer sent(100'000);
  Succeeds(node_->Send(self_, sent));
  EXPECT_TRUE(Is(node_->Close(), kCancelled, "abandoned 1 buffered message"));
  EXPECT_EQ(CountLogged(world_, "gave up 1 message"), 1);
  EXPECT_EQ(world_.elapsed(), 0s);
}

}  // namespace
}  // namespace holdfast
