#include "reliability/ack_scheduler.h"

#include <algorithm>

#include "wire/frames.h"

namespace holdfast {

static_assert(SequenceTracker::kMaxRanges <= wire::AckFrame::kMaxRuns);

void AckScheduler::Record(Range<PacketNumber> numbers, Urgency urgency, Time arrived, Time now) {
  const PacketNumber number = numbers.begin;
  const bool in_order = number == tracker_.expected();
  if (number > tracker_.expected()) unreported_gaps_ += number - tracker_.expected();
  if (number >= tracker_.expected()) largest_arrived_ = arrived;
  tracker_.Record(numbers);
  if (feedback_.window != 0) behind_until_ = now + std::min(now - arrived, kMaxBehind);
  if (urgency == Urgency::kNone) return;
  lowest_[0] = std::min(lowest_[0], number);
  // From now, since a process that has waited for its core is about to reply.
  const bool awaits_parity = feedback_.rebuilt > 0 && unreported_gaps_ > 0;
  const bool prompt = urgency == Urgency::kPrompt;
  due_ = std::min(due_, prompt && !awaits_parity ? arrived : now + kMaxDelay);
  prompt_ = prompt_ || prompt;
  if (in_order && !prompt) return;
  const Time soonest = awaits_parity ? now + kShortDelay / 2 : now;
  gap_due_ = std::min(gap_due_, prompt ? soonest : std::max(soonest, last_written_ + kShortDelay));
}

uint64_t AckScheduler::RecordRebuilt(Range<PacketNumber> numbers) {
  uint64_t count = 0;
  for (PacketNumber number = numbers.begin; number < numbers.end; ++number) {
    if (tracker_.Classify(number) != SequenceTracker::Arrival::kNew) continue;
    tracker_.Record(number);
    lowest_[0] = std::min(lowest_[0], number);
    ++count;
  }
  feedback_.rebuilt += count;
  unreported_gaps_ -= std::min(unreported_gaps_, count);
  if (count > 0 && unreported_gaps_ == 0) gap_due_ = prompt_ ? Time() : kNever;
  return count;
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
      wire::AckSize(Unreported(), now - largest_arrived_, feedback_) <= writer.room()) {
    Write(writer, now);
  }
}

void AckScheduler::WriteNewest(wire::Writer& writer, Time now) const {
  if (pending())
    wire::WriteAck(writer, tracker_.ranges().last(1), now - largest_arrived_, feedback_);
}

void AckScheduler::Write(wire::Writer& writer, Time now) {
  const Duration delay = now - largest_arrived_;
  std::span<const Range<PacketNumber>> ranges = Unreported();
  while (wire::AckSize(ranges, delay, feedback_) > writer.room())
    ranges = ranges.last(ranges.size() / 2);
  wire::WriteAck(writer, ranges, delay, feedback_);
  std::shift_right(lowest_.begin(), lowest_.end(), 1);
  lowest_[0] = kNothing;
  due_ = gap_due_ = kNever;
  unreported_gaps_ = 0;
  prompt_ = false;
  last_written_ = now;
}

}  // namespace holdfast
