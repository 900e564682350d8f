#include "reliability/resend_backoff.h"

#include <algorithm>
#include <chrono>

#include "reliability/round_trip.h"

namespace holdfast {
namespace {

// It runs from the start of the round that failed, so a path that is slower than this loses no
// time.
constexpr Duration kFirstWait = std::chrono::microseconds(250);
constexpr int kMaxCountedFailures = 1000;
// One burst of loss can take a whole round, so at first a round is one failure however large it is.
// After this many, every packet counts.
constexpr int kRoundsOfABurst = 4;

uint64_t BytesOf(const SentRange& sent_range) {
  return sent_range.is_bytes() ? sent_range.range.size() : sent_range.packet_size;
}

}  // namespace

void ResendBackoff::OnResent(SentRange& sent_range, size_t packet_size, Time now) {
  sent_range.resend_round = round_;
  sent_range.packet_size = static_cast<uint16_t>(packet_size);
  round_began_ = std::min(round_began_, now);
  next_round_ = kNever;  // Until this one has failed.
}

void ResendBackoff::OnAcked(const SentRange& sent_range) {
  if (sent_range.resend_round != 0) failures_ = 0;
  owner_.OnAcked(sent_range);
}

void ResendBackoff::OnLost(const SentRange& sent_range) {
  if (sent_range.resend_round == 0) return owner_.OnLost(sent_range);
  const bool was_active = active();
  if (failures_ >= kRoundsOfABurst && !was_active) {
    const uint64_t packets =
        (BytesOf(sent_range) + sent_range.packet_size - 1) / sent_range.packet_size;
    const uint64_t further = packets - (sent_range.resend_round == round_ ? 1 : 0);
    failures_ = static_cast<int>(std::min<uint64_t>(failures_ + further, kPromptRounds));
  }
  // The back-off starts with a new round: this one may hold only probes, whose loss goes
  // unreported.
  if (sent_range.resend_round == round_ || (active() && !was_active)) {
    failures_ = std::min(failures_ + 1, kMaxCountedFailures);
    if (round_began_ != kNever)
      next_round_ = round_began_ + BackOff(kFirstWait, failures_ - kPromptRounds);
    round_began_ = kNever;
    round_ = std::max(round_ + 1, 1U);
  }
  if (!active()) return owner_.OnLost(sent_range);
  held_.push_back(sent_range);
  held_bytes_[Index(sent_range.kind)] += BytesOf(sent_range);
}

// While backing off, it releases about one packet. The deadline stands until a resend has gone, so
// more follows if that one has been acked meanwhile, or leaves no room in any window.
void ResendBackoff::Release() {
  if (!active()) {
    for (const SentRange& sent_range : held_) owner_.OnLost(sent_range);
    held_.clear();
    held_bytes_ = {};
    return;
  }
  SentRange& oldest = held_.front();
  SentRange part = oldest;
  if (part.is_bytes())
    part.range.end = std::min(part.range.end, part.range.begin + part.packet_size);
  held_bytes_[Index(part.kind)] -= BytesOf(part);
  oldest.range.begin = part.range.end;
  if (oldest.range.empty()) held_.erase(held_.begin());
  owner_.OnLost(part);
}

}  // namespace holdfast
