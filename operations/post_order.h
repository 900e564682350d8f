#ifndef HOLDFAST_OPERATIONS_POST_ORDER_H_
#define HOLDFAST_OPERATIONS_POST_ORDER_H_

#include <cstdint>

namespace holdfast {

// An operation's place among all that its endpoint has posted.
struct PostOrder {
  // The serials of the oldest operations that are outstanding to its peer.
  struct Oldest {
    uint64_t one_sided = UINT64_MAX;
    uint64_t any = UINT64_MAX;
  };

  bool MayStart(const Oldest& oldest) const {
    return fence <= oldest.one_sided && full_fence <= oldest.any && suspensions == 0;
  }

  uint64_t serial = 0;      // Rises with each post.
  uint64_t fence = 0;       // It waits for its peer's one-sided operations with lower serials.
  uint64_t full_fence = 0;  // The same, for sends too.
  int suspensions = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_OPERATIONS_POST_ORDER_H_
