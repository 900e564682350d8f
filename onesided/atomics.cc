#include "onesided/atomics.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace holdfast {

namespace {

template <typename T>
T Load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename T>
T Combine(AtomicOp op, T old, T operand, T comparand) {
  // Unsigned arithmetic wraps, where signed overflow is undefined.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto wide = [](T value) {
    return static_cast<Wide>(value);
  };  // NOLINT(bugprone-signed-char-misuse)
  if constexpr (std::is_integral_v<T>) {
    if (op == AtomicOp::kBitAnd) return static_cast<T>(old & operand);
    if (op == AtomicOp::kBitOr) return static_cast<T>(old | operand);
    if (op == AtomicOp::kBitXor) return static_cast<T>(old ^ operand);
  }
  switch (op) {
    case AtomicOp::kSum:
      return static_cast<T>(wide(old) + wide(operand));
    case AtomicOp::kProduct:
      return static_cast<T>(wide(old) * wide(operand));
    case AtomicOp::kMin:
      return std::min(old, operand);
    case AtomicOp::kMax:
      return std::max(old, operand);
    case AtomicOp::kLogicalAnd:
      return old != 0 && operand != 0;
    case AtomicOp::kLogicalOr:
      return old != 0 || operand != 0;
    case AtomicOp::kLogicalXor:
      return (old != 0) != (operand != 0);
    case AtomicOp::kCompareAndSwap: {
      using Bits = std::array<std::byte, sizeof(T)>;
      return std::bit_cast<Bits>(old) == std::bit_cast<Bits>(comparand) ? operand : old;
    }
    default:
      return operand;
  }
}

template <typename T>
void Apply(const wire::Rma& rma, std::byte* memory, std::byte* work) {
  const bool aligned = reinterpret_cast<uintptr_t>(memory) % sizeof(T) == 0;
  for (size_t at = 0; at < rma.length; at += sizeof(T)) {
    const T operand = rma.writes() ? Load<T>(work + at) : T{};
    const T comparand = rma.op == AtomicOp::kCompareAndSwap ? Load<T>(work + rma.length + at) : T{};
    const auto changed = [&](T old) { return Combine(rma.op, old, operand, comparand); };
    T old;
    if (aligned) {
      const std::atomic_ref element(*reinterpret_cast<T*>(memory + at));
      old = element.load();
      while (rma.writes() && !element.compare_exchange_weak(old, changed(old))) {
      }
    } else {
      old = Load<T>(memory + at);
      const T updated = changed(old);
      if (rma.writes()) std::memcpy(memory + at, &updated, sizeof updated);
    }
    std::memcpy(work + at, &old, sizeof old);
  }
}

}  // namespace

void ApplyAtomic(const wire::Rma& rma, std::byte* memory, std::byte* work) {
  // In the order of AtomicType.
  constexpr std::array kByType{Apply<int8_t>,  Apply<uint8_t>,  Apply<int16_t>, Apply<uint16_t>,
                               Apply<int32_t>, Apply<uint32_t>, Apply<int64_t>, Apply<uint64_t>,
                               Apply<float>,   Apply<double>};
  kByType[static_cast<size_t>(rma.type)](rma, memory, work);
}

}  // namespace holdfast
