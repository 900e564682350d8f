// The send queue alone, with no network.

#include "reliability/send_queue.h"

#include <vector>

#include "reliability/operation_window.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

using Type = wire::Control::Type;

// Acks everything as it is offered, and returns the controls among it.
std::vector<wire::Control> DrainControls(SendQueue& queue) {
  std::vector<wire::Control> controls;
  for (Cargo cargo; (cargo = queue.Peek().cargo).kind == Cargo::Kind::kWhole;
       queue.OnAcked(cargo)) {
    for (uint64_t number = cargo.range.begin; number < cargo.range.end; ++number)
      controls.push_back(queue.Find(OperationNumber(number))->control);
    queue.Advance(cargo.range.end, 0);
  }
  return controls;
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
