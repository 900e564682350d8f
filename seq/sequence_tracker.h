#ifndef HOLDFAST_SEQ_SEQUENCE_TRACKER_H_
#define HOLDFAST_SEQ_SEQUENCE_TRACKER_H_

#include <cstddef>
#include <span>

#include "seq/range_set.h"
#include "seq/sequence_number.h"

namespace holdfast {

// Remembers which packet numbers have arrived on one rail, to drop duplicates and to build acks.
//
// A lost packet leaves a gap for ever, so the tracker holds at most kMaxRanges ranges and forgets
// the oldest past that. A number below what it remembers is kTooOld and must be dropped without an
// ack: it may be new, and the sender then resends its data.
class SequenceTracker {
 public:
  static constexpr size_t kMaxRanges = 255;

  enum class Arrival { kNew, kDuplicate, kTooOld };

  // One past the largest number recorded: what to unwrap the next against.
  PacketNumber expected() const { return ranges().empty() ? floor_ : ranges().back().end; }

  Arrival Classify(PacketNumber number) const;

  // Separate from Classify(), since a packet counts as arrived only once all its frames are kept.
  void Record(Range<PacketNumber> numbers);
  void Record(PacketNumber number) { Record({number, number + 1}); }

  std::span<const Range<PacketNumber>> ranges() const { return arrived_.ranges(); }

 private:
  RangeSet<PacketNumber> arrived_;
  PacketNumber floor_;
};

}  // namespace holdfast

#endif  // HOLDFAST_SEQ_SEQUENCE_TRACKER_H_
