#ifndef HOLDFAST_SIM_LINK_H_
#define HOLDFAST_SIM_LINK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "holdfast/time.h"
#include "holdfast/transport.h"

namespace holdfast::sim {

inline constexpr size_t kFrameOverhead = 42;  // Ethernet, IPv4 and UDP headers.

inline Duration TimeToSend(size_t bytes, uint64_t bits_per_second) {
  return Duration(static_cast<int64_t>(bytes * 8'000'000'000 / bits_per_second));
}

// One direction of a link, behind a queue that drops what does not fit.
class Link {
 public:
  struct Queue {
    size_t bytes = size_t{1} << 30;
    size_t marks_above = 0;  // If not 0, what is ECN-capable is marked when it finds more waiting.
  };

  // When a datagram has crossed it; nothing if there was no room.
  std::optional<Time> Pass(size_t size, Ecn& ecn, uint64_t bits_per_second, const Queue& queue,
                           Time now) {
    const Duration wait = std::max(now, free_) - now;
    const Duration takes = wait + TimeToSend(size + kFrameOverhead, bits_per_second);
    if (takes > TimeToSend(queue.bytes, bits_per_second)) return std::nullopt;
    if (ecn == Ecn::kCapable && queue.marks_above > 0 &&
        wait > TimeToSend(queue.marks_above, bits_per_second))
      ecn = Ecn::kMarked;
    return free_ = now + takes;
  }

 private:
  Time free_;
};

// A token bucket. It delays nothing, and drops what exceeds its rate.
class Policer {
 public:
  bool Admits(size_t size, uint64_t bits_per_second, Time now) {
    const Time paid_until =
        std::max(now, paid_until_) + TimeToSend(size + kFrameOverhead, bits_per_second);
    if (paid_until - now > TimeToSend(kBurst, bits_per_second)) return false;
    paid_until_ = paid_until;
    return true;
  }

 private:
  static constexpr size_t kBurst = 64 << 10;

  Time paid_until_;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_LINK_H_
