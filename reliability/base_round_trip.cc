#include "reliability/base_round_trip.h"

#include <bit>
#include <utility>

namespace holdfast {
namespace {

// A drain costs about half a round trip's data, so this keeps it under 2%.
constexpr int kRoundTripsBetweenDrains = 32;
constexpr Duration kLeastPeriod = std::chrono::milliseconds(100);
constexpr uint8_t kDrainRounds = 2;
constexpr uint8_t kAlikeToRebase = 2;

}  // namespace

void BaseRoundTrip::OnRound(Duration least, bool busy, Time now) {
  value_ = std::min(value_, least);
  if (draining()) {
    drained_ = std::min(drained_, least);
    rounds_ = std::min<uint8_t>(rounds_ + 1, kDrainRounds);
    if (rounds_ == kDrainRounds && now >= drain_ends_) EndDrain();
  } else if (has_rival_ || (busy && least - value_ > target() / 2)) {
    DrainIfDue(least, now);
  }
}

void BaseRoundTrip::DrainIfDue(Duration least, Time now) {
  // Periods are powers of two, so senders with different ones still meet.
  const Duration wanted = std::max({kLeastPeriod, kRoundTripsBetweenDrains * value_, 12 * least});
  const Duration period(std::bit_ceil(static_cast<uint64_t>(wanted.count())));
  const Time due = now - (now.time_since_epoch() + epoch_) % period;
  if (due <= last_due_ || now - due > period / 4) return;
  last_due_ = due;
  drain_ends_ = due + 2 * least;
  before_ = least;
  drained_ = kForever;
  rounds_ = 0;
}

void BaseRoundTrip::EndDrain() {
  drain_ends_ = {};
  const Duration previous = std::exchange(previous_, drained_);
  alike_ = std::chrono::abs(drained_ - previous) <= target() / 4
               ? std::min<uint8_t>(alike_ + 1, kAlikeToRebase)
               : 0;
  if (alike_ == kAlikeToRebase) value_ = std::min(drained_, previous);
  const Duration left = drained_ - value_;
  has_rival_ = left > target() && (alike_ > 0 || left > (before_ - value_) * 2 / 5);
}

}  // namespace holdfast
