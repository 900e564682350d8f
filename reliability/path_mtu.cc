#include "reliability/path_mtu.h"

#include <algorithm>
#include <chrono>

#include "holdfast/transport.h"

namespace holdfast {
namespace {

// Two packets with the same data can differ by this much, through the ack that rides along.
constexpr size_t kSlack = 64;
constexpr uint16_t kProbesOfOneSize = 5;
constexpr Duration kSearchInterval = std::chrono::seconds(5);

}  // namespace

PathMtu::PathMtu(size_t usual, size_t limit)
    : limit_(static_cast<uint16_t>(limit)),
      size_(static_cast<uint16_t>(std::clamp(usual, kFloor, limit))),
      settled_(size_) {}

void PathMtu::OnSent(size_t size, Time now) {
  if (size_ < limit_ && size + kSlack >= size_ && probe_size_ == 0 && now >= next_search_)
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
  ClearStrikes();
  Search(std::max<uint16_t>(settled_,
                            size_ + 1));  // If chance was to blame, one MTU probe undoes this.
}

void PathMtu::SetLimit(size_t limit) {
  if (std::exchange(limit_, static_cast<uint16_t>(limit)) == limit) return;
  size_ = std::min(size_, limit_);
  settled_ = std::min(settled_, limit_);
  probe_size_ = 0;
  probe_number_.reset();
  next_search_ = {};
}

void PathMtu::Search(uint16_t first_size) {
  probe_size_ = first_size;
  too_large_ = limit_ + 1;
  rechecking_ = false;
  failures_ = 0;
  probe_number_.reset();
}

void PathMtu::OnAck(const wire::AckFrame& ack, PacketNumber largest, Time now) {
  if (!probe_number_ || largest < *probe_number_) return;
  const bool passed = ack.Names(*probe_number_, largest);
  probe_number_.reset();
  if (passed) {
    size_ = probe_size_;
    if (std::exchange(rechecking_, false)) too_large_ = limit_ + 1;
    confirmed_ = true;
  } else if (++failures_ < kProbesOfOneSize) {
    return;
  } else {
    too_large_ = probe_size_;
  }
  failures_ = 0;
  if (size_ == limit_ || rechecking_) return Settle(now);
  // The bound may date from a fault that has passed, so it is tried once more at the end.
  rechecking_ = too_large_ - size_ == 1;
  if (rechecking_ || too_large_ > limit_) {
    probe_size_ = std::min(too_large_, limit_);
  } else {
    probe_size_ = static_cast<uint16_t>((size_ + too_large_) / 2);
  }
}

void PathMtu::Settle(Time now) {
  probe_size_ = 0;
  next_search_ = now + kSearchInterval;
  if (!confirmed_) return;
  ever_shrank_ = ever_shrank_ || size_ < settled_;
  news_ = ever_shrank_ && size_ != settled_;
  settled_ = size_;
}

}  // namespace holdfast
