#include "seq/sequence_tracker.h"

namespace holdfast {
namespace {

constexpr size_t kForgottenAtOnce = 16;  // Spreads the cost of moving the rest.

}  // namespace

SequenceTracker::Arrival SequenceTracker::Classify(PacketNumber number) const {
  if (number >= expected()) return Arrival::kNew;
  if (number < floor_) return Arrival::kTooOld;
  return arrived_.Contains(number) ? Arrival::kDuplicate : Arrival::kNew;
}

void SequenceTracker::Record(Range<PacketNumber> numbers) {
  arrived_.Add(numbers);
  if (ranges().size() <= kMaxRanges) return;
  floor_ = ranges()[kForgottenAtOnce - 1].end;
  arrived_.DropLowest(kForgottenAtOnce);
}

}  // namespace holdfast
