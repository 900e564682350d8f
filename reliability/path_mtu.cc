#include "reliability/path_mtu.h"

#include <algorithm>
#include <chrono>

#include "holdfast/transport.h"

namespace holdfast {
namespace {

// Two packets with one cargo can differ by this much, through the ack that rides along.
constexpr size_t kSlack = 64;
constexpr uint16_t kTrialsOfOneSize = 5;
constexpr Duration kSearchInterval = std::chrono::seconds(5);

}  // namespace

PathMtu::PathMtu(size_t usual, size_t limit)
    : limit_(static_cast<uint16_t>(limit)),
      size_(static_cast<uint16_t>(std::clamp(usual, kFloor, limit))),
      settled_(size_) {}

void PathMtu::OnSent(size_t size, Time now) {
  if (size_ < limit_ && size + kSlack >= size_ && trial_ == 0 && now >= next_search_)
    Search(limit_);
}

void PathMtu::OnAcked(size_t size) {
  for (uint16_t& strike : strikes_) {
    if (size + kSlack >= strike) strike = 0;
  }
  if (size + kSlack >= size_) confirmed_ = true;
}

bool PathMtu::OnLost(size_t size) {
  if (size > size_) return false;
  strikes_.front() = std::max(strikes_.front(), static_cast<uint16_t>(size));
  std::sort(strikes_.begin(), strikes_.end());
  if (strikes_.front() == 0 || strikes_.back() <= kFloor) return false;
  const size_t too_large = *std::upper_bound(strikes_.begin(), strikes_.end(), kFloor);
  DropTo(too_large > Transport::kMinDatagram ? Transport::kMinDatagram : kFloor);
  return true;
}

void PathMtu::DropTo(size_t size) {
  if (size >= size_) return;
  size_ = static_cast<uint16_t>(size);
  confirmed_ = false;
  Forgive();
  Search(
      std::max<uint16_t>(settled_, size_ + 1));  // If chance was to blame, one trial undoes this.
}

void PathMtu::Search(uint16_t first_trial) {
  trial_ = first_trial;
  too_large_ = limit_ + 1;
  rechecking_ = false;
  failures_ = 0;
  trial_number_.reset();
}

void PathMtu::OnAck(const wire::AckFrame& ack, PacketNumber largest, Time now) {
  if (!trial_number_ || largest < *trial_number_) return;
  const bool passed = ack.Names(largest - *trial_number_);
  trial_number_.reset();
  if (passed) {
    size_ = trial_;
    if (std::exchange(rechecking_, false)) too_large_ = limit_ + 1;
    confirmed_ = true;
  } else if (++failures_ < kTrialsOfOneSize) {
    return;
  } else {
    too_large_ = trial_;
  }
  failures_ = 0;
  if (size_ == limit_ || rechecking_) return Settle(now);
  // The bound may date from a fault that has passed, so it is tried once more at the end.
  rechecking_ = too_large_ - size_ == 1;
  if (rechecking_ || too_large_ > limit_) {
    trial_ = std::min(too_large_, limit_);
  } else {
    trial_ = static_cast<uint16_t>((size_ + too_large_) / 2);
  }
}

void PathMtu::Settle(Time now) {
  trial_ = 0;
  next_search_ = now + kSearchInterval;
  if (!confirmed_) return;
  ever_shrank_ = ever_shrank_ || size_ < settled_;
  news_ = ever_shrank_ && size_ != settled_;
  settled_ = size_;
}

}  // namespace holdfast
