#include "provider/atomic_types.h"

#include <rdma/fi_errno.h>

#include <array>

namespace holdfast::provider {

std::optional<AtomicKind> Translate(fi_op op, fi_datatype type, uint64_t flags) {
  using enum AtomicOp;
  // In the order of fi_op, which libfabric 2 ends with FI_DIFF. AtomicType is in that of
  // fi_datatype.
  constexpr std::array kOps{kMin,
                            kMax,
                            kSum,
                            kProduct,
                            kLogicalOr,
                            kLogicalAnd,
                            kBitOr,
                            kBitAnd,
                            kLogicalXor,
                            kBitXor,
                            kRead,
                            kWrite,
                            kCompareAndSwap,
                            kSwapIfUnequal,
                            kSwapIfAtMost,
                            kSwapIfLess,
                            kSwapIfAtLeast,
                            kSwapIfGreater,
                            kMaskedSwap,
                            kDifference};
  static_assert(kOps[FI_MSWAP] == kMaskedSwap &&
                static_cast<int>(AtomicType::kUint128) == FI_UINT128);
  if (static_cast<unsigned>(op) >= kOps.size() || static_cast<unsigned>(type) > FI_UINT128)
    return std::nullopt;
  const AtomicKind kind{kOps[op], static_cast<AtomicType>(type)};
  const bool in_family = HasComparands(kind.op) == ((flags & FI_COMPARE_ATOMIC) != 0) &&
                         (op != FI_ATOMIC_READ || (flags & FI_FETCH_ATOMIC) != 0);
  return in_family && IsDefined(kind.op, kind.type) ? std::optional(kind) : std::nullopt;
}

int QueryAtomic(fid_domain* /*domain*/, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                uint64_t flags) {
  if (flags != 0 && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC) return -FI_EBADFLAGS;
  const std::optional<AtomicKind> kind = Translate(op, type, flags);
  if (!kind) return -FI_EOPNOTSUPP;
  *attributes = {.count = kMaxAtomicBytes / SizeOf(kind->type), .size = SizeOf(kind->type)};
  return 0;
}

}  // namespace holdfast::provider
