#ifndef HOLDFAST_PROVIDER_ATOMIC_TYPES_H_
#define HOLDFAST_PROVIDER_ATOMIC_TYPES_H_

#include <rdma/fi_atomic.h>

#include <cstdint>
#include <optional>

#include "holdfast/remote.h"

namespace holdfast::provider {

struct AtomicKind {
  AtomicOp op;
  AtomicType type;
};

// Nothing if holdfast has no such atomic, or it does not belong to the family of calls that `flags`
// name: FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC or neither.
std::optional<AtomicKind> Translate(fi_op op, fi_datatype type, uint64_t flags);

// fi_query_atomic().
int QueryAtomic(fid_domain* domain, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                uint64_t flags);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_ATOMIC_TYPES_H_
