// What one-sided operations name, and what they can do.

#ifndef HOLDFAST_REMOTE_H_
#define HOLDFAST_REMOTE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>

#include "holdfast/buffers.h"
#include "holdfast/message.h"

namespace holdfast {

// A place in a peer's memory.
struct Remote {
  PeerId peer{};
  RegionKey key{};
  uint64_t offset = 0;  // From the start of the region, plus its first_offset.
};

struct PutOptions {
  // Reported to the target's completion queue, as a kRemoteWrite, once every byte is in place.
  std::optional<uint64_t> immediate{};
  // As SendOptions::copy. Only up to kMaxShortMessage.
  bool copy = false;
};

// What an atomic does to each element. Integers wrap around; the logical ones store 0 or 1.
enum class AtomicOp : uint8_t {
  kSum,
  kProduct,
  kMin,
  kMax,
  kLogicalAnd,
  kLogicalOr,
  kLogicalXor,
  kBitAnd,  // These three are for integers.
  kBitOr,
  kBitXor,
  kRead,  // Has no operands.
  kWrite,
  // Each of these writes if the comparand is so, against the element. The first alone compares
  // bits, but for long doubles, which have padding.
  kCompareAndSwap,
  kSwapIfUnequal,
  kSwapIfAtMost,
  kSwapIfLess,
  kSwapIfAtLeast,
  kSwapIfGreater,
  kMaskedSwap,  // Writes the bits that are set in the comparand. For integers.
  kDifference,
};

enum class AtomicType : uint8_t {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat,
  kDouble,
  kFloatComplex,  // Complex numbers have no order.
  kDoubleComplex,
  kLongDouble,
  kLongDoubleComplex,
  kInt128,
  kUint128,
};

// The most that one atomic may cover.
inline constexpr size_t kMaxAtomicBytes = 4096;

constexpr size_t SizeOf(AtomicType type) {
  constexpr auto kSizes = std::to_array<size_t>(
      {1, 1, 2, 2, 4, 4, 8, 8, sizeof(float), sizeof(double), 2 * sizeof(float), 2 * sizeof(double),
       sizeof(long double), 2 * sizeof(long double), 16, 16});
  return kSizes[static_cast<size_t>(type) % kSizes.size()];
}

constexpr bool HasComparands(AtomicOp op) {
  return op >= AtomicOp::kCompareAndSwap && op <= AtomicOp::kMaskedSwap;
}

constexpr bool IsDefined(AtomicOp op, AtomicType type) {
  using enum AtomicOp;
  using enum AtomicType;
  if (op > kDifference || type > kUint128) return false;
  if ((op >= kBitAnd && op <= kBitXor) || op == kMaskedSwap)
    return type <= kUint64 || type >= kInt128;
  const bool orders = op == kMin || op == kMax || (op >= kSwapIfAtMost && op <= kSwapIfGreater);
  return !orders || (type != kFloatComplex && type != kDoubleComplex && type != kLongDoubleComplex);
}

template <typename T>
constexpr AtomicType AtomicTypeOf() {
  static_assert(std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8,
                "for a type other than an integer, float or double, use Apply()");
  if (std::is_floating_point_v<T>)
    return sizeof(T) == sizeof(float) ? AtomicType::kFloat : AtomicType::kDouble;
  return static_cast<AtomicType>(2 * std::countr_zero(sizeof(T)) + (std::is_signed_v<T> ? 0 : 1));
}

// One operation on each element of an array. Those lists that are not empty have its size.
struct Atomic {
  AtomicOp op = AtomicOp::kSum;
  AtomicType type = AtomicType::kUint64;
  SendBuffers operands{};    // Copied before the call returns,
  SendBuffers comparands{};  // as these are. Only if HasComparands(op).
  ReceiveBuffers results{};  // For the elements as they were. Leave it empty to accumulate.
  std::optional<uint64_t> immediate{};  // As a put's.
};

}  // namespace holdfast

#endif  // HOLDFAST_REMOTE_H_
