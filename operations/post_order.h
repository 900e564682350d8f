#ifndef HOLDFAST_OPERATIONS_POST_ORDER_H_
#define HOLDFAST_OPERATIONS_POST_ORDER_H_

#include <cstdint>

namespace holdfast {

// An operation's place among all that its endpoint has posted.
struct PostOrder {
  // `oldest_rma` is the serial of the oldest one-sided operation that is outstanding to its peer.
  bool MayStart(uint64_t oldest_rma) const { return fence <= oldest_rma && suspensions == 0; }

  uint64_t serial = 0;  // Rises with each post.
  uint64_t fence = 0;   // It waits for its peer's one-sided operations with lower serials.
  int suspensions = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_OPERATIONS_POST_ORDER_H_
