#ifndef HOLDFAST_CONNECTION_COOKIES_H_
#define HOLDFAST_CONNECTION_COOKIES_H_

#include <chrono>
#include <cstdint>
#include <utility>

#include "base/hash_map.h"
#include "base/ring.h"
#include "crypto/primitives.h"
#include "holdfast/address.h"
#include "holdfast/time.h"
#include "wire/handshake_packet.h"

namespace holdfast {

// Lets a listener check a confirm although it kept no record of the hello.
//
// A challenge carries a stamp, which is the time and is never repeated, and a cookie, which signs
// the stamp, the attempt and the dialer's host. A dialer that returns the cookie has shown that it
// receives at that host. A stamp goes stale after kLifetime, or when a connection to its dialer
// opens or closes. So a confirm that is late or replayed can neither revive nor replace a
// connection, and one dialer's handshake never voids another's.
//
// Its clock counts only a part of a long gap between two calls. Otherwise a listener that is seldom
// polled would find every stamp stale.
class Cookies {
 public:
  static constexpr Duration kLifetime = std::chrono::seconds(10);

  explicit Cookies(const crypto::Key& key) : signer_(key) {}

  uint64_t NewStamp(Time now);
  bool IsFresh(uint64_t stamp, uint64_t dialer, Time now);
  // Makes stale every stamp so far, for this incarnation alone. That is remembered for kLifetime.
  void Void(uint64_t dialer, Time now);

  uint64_t CookieFor(const wire::HandshakePacket& request, uint64_t stamp,
                     const Locator& source) const;

 private:
  void AdvanceClock(Time now);
  bool HasExpired(uint64_t stamp) const { return stamp == 0 || stamp + kLifetime.count() < clock_; }

  crypto::Hmac signer_;
  Time last_call_;
  uint64_t clock_ = 0;  // In nanoseconds.
  uint64_t latest_stamp_ = 0;
  HashMap<uint64_t, uint64_t> voided_;  // By incarnation, the latest stamp that is void.
  Ring<std::pair<uint64_t, uint64_t>> void_order_;  // The same entries, oldest first.
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_COOKIES_H_
