// The send queue alone, with no network.

#include "reliability/send_queue.h"

#include <algorithm>
#include <vector>

#include "reliability/operation_window.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

using Type = wire::Control::Type;

// Acks everything as it is offered, and returns the controls among it.
std::vector<wire::Control> DrainControls(SendQueue& queue) {
  std::vector<wire::Control> controls;
  for (SentRange sent_range; (sent_range = queue.Peek().sent_range).kind == SentRange::Kind::kWhole;
       queue.OnAcked(sent_range)) {
    for (uint64_t number = sent_range.range.begin; number < sent_range.range.end; ++number)
      controls.push_back(queue.Find(OperationNumber(number))->control);
    queue.Advance(sent_range.range.end, 0);
  }
  return controls;
}

// Takes the most urgent work, up to `most` of it.
SentRange Take(SendQueue& queue, uint64_t most = 1000) {
  SentRange taken = queue.Peek().sent_range;
  taken.range.end = std::min(taken.range.end, taken.range.begin + most);
  queue.Advance(taken.range.end, taken.range.size());
  return taken;
}

TEST(SendQueue, AMessageIsDeliveredOnceWhenItsLastByteIsAckedInAnyOrder) {
  SendQueue queue;
  Outgoing message{.header = {.size = 2000}};
  queue.Add(message);
  const SentRange front = Take(queue);
  const SentRange back = Take(queue);
  EXPECT_EQ(queue.backlog(), 0U);
  queue.OnAcked(back);
  queue.OnAcked(back);
  EXPECT_EQ(queue.PopDelivered(), nullptr);
  queue.OnAcked(front);
  queue.OnAcked(front);
  EXPECT_EQ(queue.PopDelivered(), &message);
  EXPECT_EQ(queue.PopDelivered(), nullptr);
  EXPECT_TRUE(queue.idle());
}

TEST(SendQueue, AResendGoesBeforeNewDataUnlessItIsAckedFirst) {
  SendQueue queue;
  Outgoing message{.header = {.size = 3000}};
  queue.Add(message);
  const SentRange front = Take(queue);
  queue.OnLost(front);
  EXPECT_TRUE(queue.Peek().resend);
  EXPECT_EQ(queue.Peek().sent_range.range, front.range);
  queue.OnAcked(front);
  EXPECT_FALSE(queue.Peek().resend);
  EXPECT_EQ(Take(queue).range.begin, front.range.end);
}

TEST(SendQueue, EagerMessagesOvertakeBulkDataAndCannotStarveIt) {
  SendQueue queue;
  Outgoing bulk{.header = {.size = 1 << 30, .rendezvous = true}};
  queue.Add(bulk);
  queue.AddPayload(bulk, bulk.header.size);
  std::vector<Outgoing> eager(200);
  for (Outgoing& message : eager) {
    message.header.size = 60'000;
    queue.Add(message);
  }
  EXPECT_EQ(Take(queue).kind, SentRange::Kind::kEager);
  int bulk_packets = 0;
  for (int packet = 0; packet < 10'000; ++packet)
    bulk_packets += Take(queue).kind == SentRange::Kind::kBulk ? 1 : 0;
  EXPECT_GT(bulk_packets, 500);
  EXPECT_LT(bulk_packets, 5000);
}

TEST(SendQueue, TheOldestUnackedOperationHoldsTheWindowAndARendezvousPayloadDoesNot) {
  SendQueue queue;
  Outgoing oldest{.header = {.size = 1 << 20, .rendezvous = true}};
  queue.Add(oldest);
  while (queue.HasRoom()) queue.Add({Type::kMatched});
  Take(queue, 1);
  queue.OnAcked(Take(queue, kOperationWindow));
  EXPECT_FALSE(queue.HasRoom());
  queue.AddPayload(oldest, oldest.header.size);
  EXPECT_TRUE(queue.window().empty());
  EXPECT_TRUE(queue.carrying_payload());
}

TEST(SendQueue, APeerThatNeverAcksCannotMakeAnswersPileUp) {
  SendQueue queue;
  while (queue.HasRoom()) queue.Add({Type::kMatched});
  for (int i = 0; i < 10'000; ++i) {
    queue.Add({.type = Type::kYield, .amount = 3});
    queue.Add({Type::kRecall});
  }
  queue.Add({.type = Type::kGrantHeaders, .amount = 512});
  EXPECT_EQ(queue.unsent_header_credit(), 512U);

  const std::vector<wire::Control> sent = DrainControls(queue);
  EXPECT_EQ(std::vector(sent.begin() + kOperationWindow, sent.end()),
            (std::vector<wire::Control>{{.type = Type::kYield, .amount = 30'000},
                                        {Type::kRecall},
                                        {.type = Type::kGrantHeaders, .amount = 512}}));
  EXPECT_EQ(queue.unsent_header_credit(), 0U);
}

TEST(SendQueue, ForgettingAMessageThatWasNeverAddedLeavesTheFirstAlone) {
  SendQueue queue;
  Outgoing first;
  Outgoing stranger;
  queue.Add(first);
  queue.Forget(stranger);
  EXPECT_EQ(queue.PopDelivered(), nullptr);
  EXPECT_NE(queue.Find(first.number), nullptr);
}

}  // namespace
}  // namespace holdfast
