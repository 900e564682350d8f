#include "provider/atomic_types.h"

#include <rdma/fi_errno.h>

#include <array>

namespace holdfast::provider {

std::optional<AtomicKind> Translate(fi_op op, fi_datatype type, uint64_t flags) {
  // In the order of fi_op. The first ten of fi_datatype are in that of AtomicType.
  constexpr std::array kOps{AtomicOp::kMin,           AtomicOp::kMax,       AtomicOp::kSum,
                            AtomicOp::kProduct,       AtomicOp::kLogicalOr, AtomicOp::kLogicalAnd,
                            AtomicOp::kBitOr,         AtomicOp::kBitAnd,    AtomicOp::kLogicalXor,
                            AtomicOp::kBitXor,        AtomicOp::kRead,      AtomicOp::kWrite,
                            AtomicOp::kCompareAndSwap};
  static_assert(kOps.size() == FI_CSWAP + 1 && static_cast<int>(AtomicType::kDouble) == FI_DOUBLE);
  if (static_cast<unsigned>(op) > FI_CSWAP || static_cast<unsigned>(type) > FI_DOUBLE)
    return std::nullopt;
  const AtomicKind kind{kOps[op], static_cast<AtomicType>(type)};
  const bool in_family = (op == FI_CSWAP) == ((flags & FI_COMPARE_ATOMIC) != 0) &&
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
