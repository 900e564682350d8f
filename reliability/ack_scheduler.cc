#include "reliability/ack_scheduler.h"

#include <algorithm>

#include "wire/frames.h"

namespace holdfast {

static_assert(SequenceTracker::kMaxRanges <= wire::AckFrame::kMaxRuns);

void AckScheduler::Record(PacketNumber number, Urgency urgency, Time arrived, Time now) {
  const bool in_order = number == tracker_.expected();
  if (number >= tracker_.expected()) largest_arrived_ = arrived;
  tracker_.Record(number);
  if (urgency == Urgency::kNone) return;
  lowest_[0] = std::min(lowest_[0], number);
  const Duration delay = in_order ? kMaxDelay : kShortDelay;
  // From now, since a process that has waited for its core is about to reply.
  due_ = std::min(due_, urgency == Urgency::kPrompt ? arrived : now + delay);
}

std::span<const Range<PacketNumber>> AckScheduler::Unreported() const {
  const PacketNumber lowest = *std::min_element(lowest_.begin(), lowest_.end());
  const std::span<const Range<PacketNumber>> ranges = tracker_.ranges();
  return {std::partition_point(ranges.begin(), ranges.end(),
                               [&](const Range<PacketNumber>& r) { return r.end <= lowest; }),
          ranges.end()};
}

void AckScheduler::WriteIfRoom(wire::Writer& writer, Time now) {
  if (pending() && writer.room() > 0 &&
      wire::AckSize(Unreported(), now - largest_arrived_) <= writer.room()) {
    Write(writer, now);
  }
}

void AckScheduler::Write(wire::Writer& writer, Time now) {
  const Duration delay = now - largest_arrived_;
  std::span<const Range<PacketNumber>> ranges = Unreported();
  while (wire::AckSize(ranges, delay) > writer.room()) ranges = ranges.last(ranges.size() / 2);
  wire::WriteAck(writer, ranges, delay);
  std::shift_right(lowest_.begin(), lowest_.end(), 1);
  lowest_[0] = kNothing;
  due_ = kNever;
}

}  // namespace holdfast
