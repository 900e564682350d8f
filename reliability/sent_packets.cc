#include "reliability/sent_packets.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr Duration kMinReorderingTime = 5us;
constexpr Duration kMaxReorderingTime = 20ms;
constexpr uint64_t kMaxReorderingPackets = 4096;
// Each finding of loss shrinks the learned thresholds by this part, so they do not last for ever.
constexpr int kReorderingDecay = 64;
constexpr size_t kMaxSettledRecords = 1024;

constexpr uint64_t LowBits(uint64_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

}  // namespace

uint64_t SentPackets::Record::BitsBelow(PacketNumber number) const {
  return number <= first ? 0 : LowBits(number - first);
}

size_t SentPackets::Record::LargestOf(uint64_t bits) const {
  if (bits == 0) return 0;
  const bool only_last = count > 1 && bits == uint64_t{1} << (count - 1);
  return only_last ? packet_size - (uint64_t{count} * stride - sent_range.range.size())
                   : packet_size;
}

template <typename Visit>
void SentPackets::Record::ForEachRange(uint64_t bits, Visit visit) const {
  if (bits == 0 || sent_range.kind == SentRange::Kind::kNone) return;
  if (!sent_range.is_bytes()) return visit(sent_range);
  while (bits != 0) {
    const uint64_t begin = std::countr_zero(bits);
    const uint64_t end = begin + std::countr_one(bits >> begin);
    bits &= ~LowBits(end);
    const uint64_t base = sent_range.range.begin;
    SentRange part = sent_range;
    part.range = {base + begin * stride, std::min(base + end * stride, sent_range.range.end)};
    visit(part);
  }
}

void SentPackets::StartSpraying(uint8_t own_ports, float loss) {
  spray_ = std::make_unique<Spray>(own_ports,
                                   Spray::Path{.largest_acked = largest_acked_,
                                               .delay = largest_acked_took_,
                                               .in_flight = static_cast<uint32_t>(bytes_in_flight_),
                                               .loss = loss});
}

void SentPackets::Settle(const Record& record, uint64_t packets) {
  bytes_in_flight_ -= packets * record.packet_size;
  if (spray_) spray_->OnSettled(record.carriage.path, packets * record.packet_size);
}

void SentPackets::Add(const SentRange& sent_range, size_t packet_size, Time now, uint64_t count,
                      Carriage carriage) {
  if (sent_range.is_bytes() && settled_ < records_.size()) {
    Record& last = records_.back();
    if (last.sent == now && last.end() == next_number_ && last.count + count <= kMaxBurst &&
        last.carriage == carriage && last.sent_range.kind == sent_range.kind &&
        last.sent_range.operation == sent_range.operation &&
        last.sent_range.resend_round == sent_range.resend_round && !last.copied &&
        last.sent_range.range.begin + uint64_t{last.count} * last.stride ==
            sent_range.range.begin &&
        last.sent_range.range.end == sent_range.range.begin &&
        (count == 1 ? sent_range.range.size() <= last.stride
                    : sent_range.range.size() == count * last.stride)) {
      last.sent_range.range.end = sent_range.range.end;
      last.in_flight |= LowBits(count) << last.count;
      last.count = static_cast<uint16_t>(last.count + count);
      bytes_in_flight_ += count * last.packet_size;
      if (spray_) spray_->OnSent(carriage.path, count * last.packet_size);
      next_number_ = next_number_ + count;
      return;
    }
  }
  Append(sent_range, packet_size, now, /*probe=*/false, count, carriage);
}

void SentPackets::AddProbe(const SentRange& sent_range, size_t packet_size, Time now,
                           bool replace) {
  if (replace && settled_ < records_.size() && records_.back().probe &&
      records_.back().in_flight != 0) {
    Settle(records_.PopBack(), 1);
  }
  Append(sent_range, packet_size, now, /*probe=*/true);
}

void SentPackets::Append(const SentRange& sent_range, size_t packet_size, Time now, bool probe,
                         uint64_t count, Carriage carriage) {
  records_.PushBack({.first = std::exchange(next_number_, next_number_ + count),
                     .sent = now,
                     .sent_range = sent_range,
                     .in_flight = LowBits(count),
                     .count = static_cast<uint16_t>(count),
                     .packet_size = static_cast<uint16_t>(packet_size),
                     .stride = static_cast<uint16_t>(sent_range.range.size() / count),
                     .probe = probe,
                     .carriage = carriage});
  bytes_in_flight_ += count * packet_size;
  if (spray_) spray_->OnSent(carriage.path, count * packet_size);
}

std::optional<SentPackets::Acked> SentPackets::OnAck(const wire::AckFrame& ack, Time arrived,
                                                     SentRangeOwner& owner) {
  const PacketNumber largest = next_number_.Unwrap(ack.largest);
  uint64_t extent = 0;
  for (const wire::AckFrame::Run& run : ack.runs) extent += uint64_t{run.missing} + run.arrived;
  if (largest >= next_number_ || largest < PacketNumber() ||
      extent > largest + 1 - PacketNumber()) {
    return std::nullopt;
  }

  // Lowest first, so that operations finish in the order they were sent.
  Acked acked;
  PacketNumber begin = largest + 1 - extent;
  for (auto run = ack.runs.rbegin(); run != ack.runs.rend(); ++run) {
    AckRange({begin, begin + run->arrived}, arrived, ack.delay, owner, acked);
    begin = begin + run->arrived + run->missing;
  }
  if (largest_acked_ != largest) acked.largest_sent.reset();
  if (spray_) spray_->OnAck(ack, largest, arrived);
  return acked;
}

void SentPackets::AckRange(Range<PacketNumber> range, Time arrived, Duration ack_delay,
                           SentRangeOwner& owner, Acked& acked) {
  size_t index = 0;
  for (size_t past = records_.size(); index < past;) {
    const size_t middle = (index + past) / 2;
    if (records_[middle].end() <= range.begin) {
      index = middle + 1;
    } else {
      past = middle;
    }
  }
  for (; index < records_.size() && records_[index].first < range.end; ++index) {
    Record& record = records_[index];
    const uint64_t named = record.BitsBelow(range.end) & ~record.BitsBelow(range.begin);
    const uint64_t timely = record.in_flight & named;
    const uint64_t late = record.lost & named;
    if ((timely | late) == 0) continue;
    record.in_flight &= ~named;
    record.lost &= ~named;

    const PacketNumber top = record.first + (std::bit_width(timely | late) - 1);
    if (late != 0) {
      const bool by_other_paths = spray_ && top > spray_->path(record.carriage.path).largest_acked;
      if (!by_other_paths) LearnReordering(record, late, arrived);
      if (by_other_paths && !record.probe) spray_->OnLate(arrived - record.sent);
      if (spray_ && !record.probe) spray_->OnFound(record.carriage.path, std::popcount(late));
      if (!record.probe) acked.late_packets += std::popcount(late);
    }
    if (spray_) {
      spray_->OnAcked(record.carriage.path, std::popcount(timely | late), top,
                      std::max(arrived - record.sent - ack_delay, Duration::zero()));
    }
    if (record.carriage.capable) acked.capable_packets += std::popcount(timely | late);
    if (top >= largest_acked_) {
      largest_acked_ = top;
      largest_acked_took_ = std::max(arrived - record.sent, Duration::zero());
      acked.largest_sent = record.sent;
    }
    const uint64_t packets = std::popcount(timely);
    acked.packets += packets;
    acked.latest_sent = record.sent;
    acked.largest_size = std::max(acked.largest_size, record.LargestOf(timely | late));
    acked.any_data = acked.any_data || !record.sent_range.range.empty();
    acked.bytes += packets * record.packet_size;
    Settle(record, packets);
    record.ForEachRange(timely | late,
                        [&](const SentRange& sent_range) { owner.OnAcked(sent_range); });
  }
}

void SentPackets::LearnReordering(const Record& record, uint64_t late_bits, Time arrived) {
  const uint64_t overtaken_by = largest_acked_ - (record.first + std::countr_zero(late_bits));
  const Duration late_by = arrived - record.sent - largest_acked_took_;
  reordering_packets_ =
      std::max(reordering_packets_, std::min(2 * overtaken_by, kMaxReorderingPackets));
  reordering_time_ = std::max(reordering_time_, std::min(late_by * 5 / 4, kMaxReorderingTime));
}

uint64_t SentPackets::Overdue(const Record& record, Duration slack, Time now) {
  const uint64_t overtaken = record.in_flight & record.BitsBelow(largest_acked_);
  // Nothing waits on a probe, and one that stayed in flight would call for another, without end.
  if (record.probe || overtaken == 0) return overtaken;
  PacketNumber proof = largest_acked_;
  Time deadline = record.sent + largest_acked_took_ + slack;
  Time hard_deadline = deadline;
  if (spray_ && spray_->path(record.carriage.path).largest_acked < largest_acked_) {
    const Spray::Path& path = spray_->path(record.carriage.path);
    proof = path.largest_acked;
    hard_deadline =
        record.sent + spray_->PatienceFor(record.carriage.path, largest_acked_took_) + slack;
    deadline =
        std::min(record.sent + std::max(path.delay, largest_acked_took_) + slack, hard_deadline);
  }
  if (now >= hard_deadline) return overtaken;
  const uint64_t lost =
      overtaken &
      record.BitsBelow(
          now >= deadline ? proof : proof + 1 - std::max(kPacketThreshold, reordering_packets_));
  if (const uint64_t rest = overtaken & ~lost; rest != 0)
    loss_deadline_ =
        std::min(loss_deadline_, (rest & record.BitsBelow(proof)) != 0 ? deadline : hard_deadline);
  return lost;
}

SentPackets::Lost SentPackets::DetectLosses(Time now, Duration round_trip, SentRangeOwner& owner) {
  const Duration slack = std::max({round_trip / 8, kMinReorderingTime, reordering_time_});
  Lost found;
  loss_deadline_ = kNever;
  for (size_t i = settled_; i < records_.size() && records_[i].first < largest_acked_; ++i) {
    // On one path, no later packet can be lost if this one is not.
    if (!spray_ && loss_deadline_ != kNever) break;
    Record& record = records_[i];
    const uint64_t lost = Overdue(record, slack, now);
    if (lost == 0) continue;
    const auto packets = static_cast<uint64_t>(std::popcount(lost));
    record.in_flight &= ~lost;
    record.lost |= lost;
    Settle(record, packets);
    if (!record.probe) {
      found.packets += packets;
      if (record.carriage.capable) found.capable_packets += packets;
      if (spray_)
        spray_->OnLost(record.carriage.path, packets, record.first + std::countr_zero(lost));
      found.largest_size = std::max(found.largest_size, record.LargestOf(lost));
      // Two tries at once mend a loss sooner. But if a resend did not give way to its copy, their
      // number would double at every loss.
      if (!record.copied || record.sent_range.resend_round == 0)
        record.ForEachRange(lost, [&](const SentRange& sent_range) { owner.OnLost(sent_range); });
    }
  }
  if (found.packets > 0) {
    reordering_packets_ -= (reordering_packets_ + kReorderingDecay - 1) / kReorderingDecay;
    reordering_time_ -= reordering_time_ / kReorderingDecay;
  }
  Forget(now);
  return found;
}

void SentPackets::CopySentBy(Time time, SentRangeOwner& owner) {
  for (size_t i = settled_; i < records_.size() && records_[i].sent <= time; ++i) {
    Record& record = records_[i];
    if (!record.copyable()) continue;
    record.copied = true;
    record.ForEachRange(record.in_flight,
                        [&](const SentRange& sent_range) { owner.OnLost(sent_range); });
  }
}

Time SentPackets::OldestUncopied() const {
  for (size_t i = settled_; i < records_.size(); ++i) {
    if (records_[i].copyable()) return records_[i].sent;
  }
  return kNever;
}

void SentPackets::Abandon(SentRangeOwner& owner) {
  CopySentBy(kNever, owner);
  records_ = {};
  settled_ = bytes_in_flight_ = 0;
  loss_deadline_ = kNever;
  spray_.reset();
}

void SentPackets::Forget(Time now) {
  while (settled_ < records_.size() && records_[settled_].in_flight == 0) ++settled_;
  const Time too_old = now - 2 * largest_acked_took_ - kMaxReorderingTime;
  for (; settled_ > 0; --settled_) {
    const Record& oldest = records_.front();
    if (oldest.lost != 0 && oldest.sent > too_old && settled_ <= kMaxSettledRecords) break;
    records_.PopFront();
  }
}

}  // namespace holdfast
