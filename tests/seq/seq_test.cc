#include <bitset>

#include "seq/range_set.h"
#include "seq/sequence_number.h"
#include "seq/sequence_tracker.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

using Arrival = SequenceTracker::Arrival;

template <typename Number>
void CheckUnwrapping() {
  const Number first;
  ASSERT_LT((first + 100).wire(), first.wire()) << "counters must start just below their wrap";
  const uint64_t reach = std::numeric_limits<typename Number::Wire>::max() / 2;
  for (Number near = first; near < first + 20; ++near) {
    for (const uint64_t distance : {uint64_t{0}, uint64_t{1}, uint64_t{10}, reach}) {
      EXPECT_EQ(near.Unwrap((near + distance).wire()), near + distance);
      EXPECT_EQ(near.Unwrap((near - distance).wire()), near - distance);
    }
  }
}

TEST(SequenceNumber, UnwrapsInBothDirectionsAcrossTheWrap) {
  CheckUnwrapping<PacketNumber>();
  CheckUnwrapping<OperationNumber>();
  CheckUnwrapping<MessageNumber>();
}

TEST(RangeSet, AgreesWithABitmap) {
  constexpr uint64_t kSize = 200;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    RangeSet<uint64_t> set;
    std::bitset<kSize> model;
    for (int step = 0; step < 40; ++step) {
      const uint64_t begin = random.Below(kSize - 12);
      const Range<uint64_t> range{begin, begin + random.Below(12)};

      Range<uint64_t> gap{begin, begin};
      while (gap.begin < range.end && model[gap.begin]) ++gap.begin;
      for (gap.end = gap.begin; gap.end < range.end && !model[gap.end];) ++gap.end;
      ASSERT_TRUE(gap.empty() ? set.FirstGap(range).empty() : set.FirstGap(range) == gap);

      const size_t before = model.count();
      for (uint64_t i = range.begin; i < range.end; ++i) model.set(i);
      ASSERT_EQ(set.Add(range), model.count() - before);
      ASSERT_EQ(set.ranges().size(), (model & ~(model << 1)).count());
      for (uint64_t i = 0; i < kSize; ++i) ASSERT_EQ(set.Contains(i), model[i]);
    }
  }
}

TEST(SequenceTracker, TellsNewFromDuplicate) {
  SequenceTracker tracker;
  const PacketNumber first;
  tracker.Record(first + 20);
  EXPECT_EQ(tracker.Classify(first + 20), Arrival::kDuplicate);
  EXPECT_EQ(tracker.Classify(first + 21), Arrival::kNew);
  EXPECT_EQ(tracker.Classify(first), Arrival::kNew);
  EXPECT_EQ(tracker.Classify(first - 1), Arrival::kTooOld);
  EXPECT_EQ(tracker.expected(), first + 21);
}

TEST(SequenceTracker, ForgetsOldGapsWithoutEverCallingAnArrivalNew) {
  SequenceTracker tracker;
  const PacketNumber first;
  for (uint64_t i = 0; i < 2000; i += 2) tracker.Record(first + i);
  EXPECT_LE(tracker.ranges().size(), SequenceTracker::kMaxRanges);
  EXPECT_EQ(tracker.Classify(first + 1), Arrival::kTooOld);
  EXPECT_EQ(tracker.Classify(first + 1997), Arrival::kNew);
  for (uint64_t i = 0; i < 2000; i += 2) EXPECT_NE(tracker.Classify(first + i), Arrival::kNew);
}

}  // namespace
}  // namespace holdfast
