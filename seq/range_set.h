#ifndef HOLDFAST_SEQ_RANGE_SET_H_
#define HOLDFAST_SEQ_RANGE_SET_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"

namespace holdfast {

// From `begin` up to, but not including, `end`.
template <typename T>
struct Range {
  bool empty() const { return begin >= end; }
  uint64_t size() const { return end - begin; }
  friend bool operator==(const Range&, const Range&) = default;

  T begin{};
  T end{};
};

// A set of offsets or sequence numbers, as sorted ranges that neither overlap nor touch. It
// allocates nothing while it is one range. Its owner bounds the number of ranges.
template <typename T>
class RangeSet {
 public:
  std::span<const Range<T>> ranges() const { return {ranges_.data(), ranges_.size()}; }

  // Returns how many members of `range` are new.
  uint64_t Add(Range<T> range) {
    if (range.empty()) return 0;
    if (!ranges_.empty() && ranges_.back().end == range.begin) [[likely]] {
      ranges_.back().end = range.end;
      return range.size();
    }
    const auto first = std::partition_point(ranges_.begin(), ranges_.end(),
                                            [&](const Range<T>& r) { return r.end < range.begin; });
    auto last = first;
    uint64_t absorbed = 0;
    for (; last != ranges_.end() && last->begin <= range.end; ++last) {
      absorbed += last->size();
      range = {std::min(range.begin, last->begin), std::max(range.end, last->end)};
    }
    if (first == last) {
      ranges_.insert(first, range);
    } else {
      *first = range;
      ranges_.erase(first + 1, last);
    }
    return range.size() - absorbed;
  }

  bool Contains(T member) const { return FirstGap({member, member + 1}).empty(); }

  // The first stretch of `within` that is not in the set; empty if there is none.
  Range<T> FirstGap(Range<T> within) const {
    if (within.empty() || ranges_.empty() || ranges_.back().end <= within.begin) return within;
    auto next = std::partition_point(ranges_.begin(), ranges_.end(),
                                     [&](const Range<T>& r) { return r.end <= within.begin; });
    if (next != ranges_.end() && next->begin <= within.begin) within.begin = (next++)->end;
    if (next != ranges_.end()) within.end = std::min(within.end, next->begin);
    return within;
  }

  void DropLowest(size_t count) { ranges_.erase(ranges_.begin(), ranges_.begin() + count); }

 private:
  absl::InlinedVector<Range<T>, 1> ranges_;
};

}  // namespace holdfast

#endif  // HOLDFAST_SEQ_RANGE_SET_H_
