// When to send more than is needed, so that a receiver can repair a loss by itself.
//
// An eager message's sender has often gone back to computing by the time that a loss shows, and its
// resend then keeps the receiver waiting for hundreds of microseconds. So on a rail that loses
// packets at random, the fragments of an eager message are followed by their parity, and a message
// of one packet by a copy. Neither is sent while there is a backlog, whose sender is at hand.

#ifndef HOLDFAST_RELIABILITY_REDUNDANCY_H_
#define HOLDFAST_RELIABILITY_REDUNDANCY_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "holdfast/message.h"
#include "wire/bytes.h"

namespace holdfast {

// Each takes the share of its packets that the rail loses with no queue to explain it.

inline bool WorthACopy(double loss) { return loss >= 0.015; }

// How many of the next `fragments` one parity packet should cover; or 0. A group of that size
// loses two packets about once in 40 times.
inline uint64_t ParityGroup(double loss, uint64_t fragments, uint64_t backlog) {
  if (loss < 0.003 || fragments < 2 || backlog > kMaxShortMessage) return 0;
  const auto most = std::max<uint64_t>(static_cast<uint64_t>(0.22 / loss), 3);
  const uint64_t groups = (fragments + most - 1) / most;
  return (fragments + groups - 1) / groups;
}

// XORs each stretch of `bytes` that is as long as `parity` into it. The last may be shorter.
inline void AddToParity(wire::Bytes bytes, std::span<std::byte> parity) {
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), parity.size());
    std::transform(parity.begin(), parity.begin() + size, bytes.begin(), parity.begin(),
                   std::bit_xor<>());
    bytes = bytes.subspan(size);
  }
}

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_REDUNDANCY_H_
