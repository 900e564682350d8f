#ifndef HOLDFAST_ONESIDED_RMA_WINDOW_H_
#define HOLDFAST_ONESIDED_RMA_WINDOW_H_

#include <algorithm>
#include <cstdint>

#include "wire/rma.h"

namespace holdfast {

// What one peer's unanswered requests may cost this endpoint. The handshake tells the peer.
inline constexpr uint64_t kRmaWindow = 256 << 10;

// About the memory that a request takes at its target. Data that goes straight into or out of a
// region takes none.
inline uint64_t CostOf(const wire::Rma& rma) {
  const bool stored = rma.is_atomic() || (rma.reads() && rma.length <= wire::kMaxReply);
  return 256 + (stored ? std::max(rma.length, rma.payload_size()) : 0);
}

}  // namespace holdfast

#endif  // HOLDFAST_ONESIDED_RMA_WINDOW_H_
