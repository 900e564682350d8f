#include "reliability/rail_meter.h"

#include <chrono>

#include "base/deadline.h"

namespace holdfast {

namespace {

// A sender that hears nothing has probed this often by then. Chance loses no such run.
constexpr Duration kOutage = std::chrono::milliseconds(30);
constexpr uint64_t kOutagePackets = 8;
constexpr Duration kAwaited = std::chrono::seconds(1);
constexpr size_t kMaxOpenGaps = 256;

uint64_t Microseconds(Duration time) { return time / std::chrono::microseconds(1); }

}  // namespace

void RailMeter::OnStallEnded(Time since, Time now) {
  if (since < now) counters_.stalled_us += Microseconds(now - since);
}

void RailMeter::Count(const Gap& gap, int sign) {
  const uint64_t packets = gap.numbers.size();
  if (packets == 0) return;
  counters_.missing += sign * packets;
  counters_.awaited += sign * packets;
  counters_.gaps += sign;
  if (packets == 1) counters_.singles += sign;
  if (gap.outage) counters_.outage_missing += sign * packets;
}

void RailMeter::OnGap(Range<PacketNumber> numbers, Time arrived, Time now) {
  const bool outage = numbers.size() >= kOutagePackets && arrived >= After(last_arrival_, kOutage);
  if (outage) {
    ++counters_.outages;
    counters_.outage_us += Microseconds(arrived - last_arrival_);
  }
  Settle(now);
  Count(open_.emplace_back(Gap{numbers, outage ? last_arrival_ : arrived, now, outage}), 1);
}

void RailMeter::OnLate(PacketNumber number, Time now) {
  ++counters_.reordered;
  Settle(now);
  const auto gap = std::partition_point(open_.begin(), open_.end(),
                                        [&](const Gap& one) { return one.numbers.end <= number; });
  if (gap == open_.end() || number < gap->numbers.begin) {
    if (number < first_ || counters_.missing == counters_.awaited) return;
    --counters_.missing;
    ++counters_.overdue;
    return;
  }
  Count(*gap, -1);
  Gap before = *gap;
  before.numbers.end = number;
  gap->numbers.begin = number + 1;
  Count(before, 1);
  Count(*gap, 1);
  const auto after = gap->numbers.empty() ? open_.erase(gap) : gap;
  if (!before.numbers.empty()) open_.insert(after, before);
}

void RailMeter::Settle(Time now) {
  // Many at once, so that heavy loss does not move the rest each time.
  const size_t kept = open_.size() < kMaxOpenGaps ? open_.size() : kMaxOpenGaps / 2;
  auto gap = open_.begin();
  for (; gap != open_.end() &&
         (static_cast<size_t>(open_.end() - gap) > kept || now >= gap->found + kAwaited);
       ++gap) {
    counters_.awaited -= gap->numbers.size();
    OnTrouble(gap->since);
    OnTrouble(gap->found);
  }
  open_.erase(open_.begin(), gap);
}

LinkStatistics RailMeter::Read(Time now) const {
  RailMeter settled = *this;
  for (const Gap& gap : open_) {
    settled.OnTrouble(gap.since);
    settled.OnTrouble(gap.found);
    if (now >= gap.found + kAwaited) settled.counters_.awaited -= gap.numbers.size();
  }
  return {.first_heard = first_heard_,
          .first_trouble = settled.first_trouble_,
          .last_trouble = settled.last_trouble_,
          .counters = settled.counters_};
}

}  // namespace holdfast
