#include "connection/cookies.h"

#include <algorithm>

#include "base/subnet.h"

namespace holdfast {
namespace {

constexpr Duration kLongestGap = Cookies::kLifetime / 4;

}  // namespace

void Cookies::AdvanceClock(Time now) {
  clock_ += std::clamp(now - last_call_, Duration::zero(), kLongestGap).count();
  last_call_ = std::max(last_call_, now);
}

uint64_t Cookies::NewStamp(Time now) {
  AdvanceClock(now);
  return latest_stamp_ = std::max(latest_stamp_ + 1, clock_);
}

bool Cookies::IsFresh(uint64_t stamp, uint64_t dialer, Time now) {
  AdvanceClock(now);
  const auto voided = voided_.find(dialer);
  return stamp <= latest_stamp_ && !HasExpired(stamp) &&
         (voided == voided_.end() || stamp > voided->second);
}

void Cookies::Void(uint64_t dialer, Time now) {
  AdvanceClock(now);
  while (!void_order_.empty() && HasExpired(void_order_.front().second)) {
    const auto [incarnation, stamp] = void_order_.PopFront();
    if (const auto entry = voided_.find(incarnation);
        entry != voided_.end() && entry->second == stamp)
      voided_.erase(entry);
  }
  if (HasExpired(latest_stamp_)) return;
  void_order_.PushBack({dialer, latest_stamp_});
  voided_[dialer] = latest_stamp_;
}

// The port is left out, so that the dialer may try other source ports.
uint64_t Cookies::CookieFor(const wire::HandshakePacket& request, uint64_t stamp,
                            const Locator& source) const {
  using crypto::BytesOf;
  return signer_
      .Of({BytesOf(stamp), BytesOf(request.from), BytesOf(request.nonce),
           source.bytes().first(AddressBits(source) / 8)})
      .ToNumber();
}

}  // namespace holdfast
