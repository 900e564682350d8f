#include <deque>
#include <list>
#include <numeric>

#include "matching/matcher.h"
#include "matching/sequencing.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

// MPI's rule, written the obvious way.
bool Selects(const Selector& selector, const Envelope& envelope) {
  return selector.context == envelope.context &&
         (selector.source == kAnyPeer || selector.source == envelope.source) &&
         (selector.tag | selector.ignore) == (envelope.tag | selector.ignore);
}

// Applies each step to a Matcher and to two plain lists, and checks that they agree.
class Comparison {
 public:
  explicit Comparison(uint64_t seed) : random_(seed), masks_(1 + seed % 32) {}

  void Step() {
    const Envelope envelope{PeerId{1 + random_.Below(3)}, random_.Below(32),
                            static_cast<Context>(random_.Below(2))};
    if (random_.Chance(0.45)) return Arrive(envelope);
    if (random_.Chance(0.1) && !receives_.empty()) return Cancel();
    Receive({random_.Chance(0.3) ? kAnyPeer : envelope.source, envelope.context, envelope.tag,
             random_.Below(masks_)});
  }

  int matches = 0;

 private:
  void Arrive(const Envelope& envelope) {
    const auto expected = std::find_if(receives_.begin(), receives_.end(), [&](const auto& r) {
      return Selects(r.selector, envelope);
    });
    ASSERT_EQ(matcher_.TakeReceive(envelope), expected == receives_.end() ? nullptr : &*expected);
    if (expected != receives_.end()) {
      receives_.erase(expected);
      ++matches;
      return;
    }
    messages_.emplace_back().envelope = envelope;
    matcher_.Keep(messages_.back());
  }

  void Receive(const Selector& selector) {
    const auto expected = std::find_if(messages_.begin(), messages_.end(), [&](const auto& m) {
      return Selects(selector, m.envelope);
    });
    ASSERT_EQ(matcher_.FindMessage(selector), expected == messages_.end() ? nullptr : &*expected);
    if (random_.Chance(0.2)) return;  // Only a probe.
    if (expected != messages_.end()) {
      matcher_.Remove(*expected);
      messages_.erase(expected);
      ++matches;
      return;
    }
    receives_.emplace_back().selector = selector;
    matcher_.Post(receives_.back());
  }

  void Cancel() {
    const auto victim =
        std::next(receives_.begin(), static_cast<int>(random_.Below(receives_.size())));
    matcher_.Remove(*victim);
    receives_.erase(victim);
  }

  Random random_;
  uint64_t masks_;  // With many, some shapes get no table.
  Matcher matcher_;
  std::list<Matcher::Posted> receives_;
  std::list<Matcher::Unexpected> messages_;
};

TEST(Matcher, AgreesWithTheNaiveModel) {
  for (uint64_t seed = 0; seed < 96; ++seed) {
    SCOPED_TRACE(seed);
    Comparison comparison(seed);
    for (int step = 0; step < 2000 && !HasFailure(); ++step) comparison.Step();
    ASSERT_GT(comparison.matches, 100);
  }
}

TEST(Matcher, FindsEachOfAHundredThousandLastFirst) {
  Matcher matcher;
  std::deque<Matcher::Unexpected> messages(100'000);
  for (size_t tag = 0; tag < messages.size(); ++tag) {
    messages[tag].envelope = {PeerId{1}, tag, 0};
    matcher.Keep(messages[tag]);
  }
  for (size_t tag = messages.size(); tag-- > 0;) {
    ASSERT_EQ(matcher.FindMessage({PeerId{1}, 0, tag}), &messages[tag]);
    matcher.Remove(messages[tag]);
  }
}

using Queue = OutOfOrderQueue<int>;

TEST(OutOfOrderQueue, RestoresOrderThroughSeveralWraps) {
  constexpr int kWindow = 100;
  Random random(1);
  SendSequences sequences;
  Queue queue(kWindow);
  int expected = 0;
  while (expected < 200'000) {
    std::vector<std::pair<int, uint16_t>> batch(kWindow);
    for (int i = 0; i < kWindow; ++i) batch[i] = {expected + i, sequences.Take(3)};
    for (size_t i = 1; i < batch.size(); ++i) std::swap(batch[i], batch[random.Below(i + 1)]);
    for (auto& [message, sequence] : batch) {
      const Queue::Turn turn = queue.Offer(3, sequence, message);
      ASSERT_EQ(turn, message == expected ? Queue::Turn::kNow : Queue::Turn::kLater);
      if (turn == Queue::Turn::kNow) ++expected;
      while (const int* next = queue.Pop(3)) ASSERT_EQ(*next, expected++);
    }
  }
}

TEST(OutOfOrderQueue, RefusesNumbersThatWereUsedOrAreTooFarAhead) {
  Queue queue(10);
  const MessageNumber first;
  int message = 0;
  EXPECT_EQ(queue.Offer(0, first.wire(), message), Queue::Turn::kNow);
  EXPECT_EQ(queue.Offer(0, first.wire(), message), Queue::Turn::kNever);
  EXPECT_EQ(queue.Offer(0, (first + 10).wire(), message), Queue::Turn::kLater);
  EXPECT_EQ(queue.Offer(0, (first + 10).wire(), message), Queue::Turn::kNever);
  EXPECT_EQ(queue.Offer(0, (first + 11).wire(), message), Queue::Turn::kNever);
  EXPECT_EQ(queue.Offer(1, first.wire(), message), Queue::Turn::kNow) << "another lane";
}

}  // namespace
}  // namespace holdfast
