// What one-sided operations name, and what they can do.

#ifndef HOLDFAST_REMOTE_H_
#define HOLDFAST_REMOTE_H_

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
  uint64_t offset = 0;  // From the start of the region.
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
  kCompareAndSwap,  // Writes if the element has the same bits as the comparand.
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
};

// The most that one atomic may cover.
inline constexpr size_t kMaxAtomicBytes = 4096;

constexpr size_t SizeOf(AtomicType type) {
  if (type >= AtomicType::kFloat)
    return type == AtomicType::kFloat ? sizeof(float) : sizeof(double);
  return size_t{1} << (static_cast<size_t>(type) / 2);
}

constexpr bool IsDefined(AtomicOp op, AtomicType type) {
  const bool bitwise = op >= AtomicOp::kBitAnd && op <= AtomicOp::kBitXor;
  return op <= AtomicOp::kCompareAndSwap &&
         type <= (bitwise ? AtomicType::kUint64 : AtomicType::kDouble);
}

template <typename T>
constexpr AtomicType AtomicTypeOf() {
  static_assert(std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8,
                "atomics are for integers, float and double");
  if (std::is_floating_point_v<T>)
    return sizeof(T) == sizeof(float) ? AtomicType::kFloat : AtomicType::kDouble;
  return static_cast<AtomicType>(2 * std::countr_zero(sizeof(T)) + (std::is_signed_v<T> ? 0 : 1));
}

// One operation on each element of an array. Those lists that are not empty have its size.
struct Atomic {
  AtomicOp op = AtomicOp::kSum;
  AtomicType type = AtomicType::kUint64;
  SendBuffers operands{};    // Copied before the call returns,
  SendBuffers comparands{};  // as these are. For kCompareAndSwap alone.
  ReceiveBuffers results{};  // For the elements as they were. Leave it empty to accumulate.
};

}  // namespace holdfast

#endif  // HOLDFAST_REMOTE_H_
