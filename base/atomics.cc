#include "base/atomics.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <complex>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace holdfast {

namespace {

template <typename T>
T Load(const std::byte* bytes) {
  T value;
  std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
  return value;
}

// The padding of a long double would otherwise carry bytes of our stack to the peer.
template <typename T>
void Store(T value, std::byte* bytes) {
  if constexpr (std::is_same_v<T, std::complex<long double>>) {
    Store(value.real(), bytes);
    Store(value.imag(), bytes + sizeof(long double));
  } else {
    constexpr size_t kX87Bytes = 10;
    constexpr bool kPadded =
        std::is_same_v<T, long double> && std::numeric_limits<long double>::digits == 64;
    std::memset(bytes, 0, sizeof value);
    std::memcpy(bytes, &value, kPadded ? kX87Bytes : sizeof value);
  }
}

template <typename T>
constexpr bool kIsComplex = requires(T value) {
  value.imag();
};
template <typename T>
constexpr bool kIsInteger = !kIsComplex<T> && !std::is_floating_point_v<T>;

template <typename T>
bool Equal(T one, T other) {
  if constexpr (std::is_same_v<T, long double> || std::is_same_v<T, std::complex<long double>>) {
    return one == other;
  } else {
    using Bits = std::array<std::byte, sizeof(T)>;
    return std::bit_cast<Bits>(one) == std::bit_cast<Bits>(other);
  }
}

template <typename T>
T Combine(AtomicOp op, T old, T operand, T comparand) {
  using enum AtomicOp;
  if constexpr (kIsInteger<T>) {
    if (op == kBitAnd) return static_cast<T>(old & operand);
    if (op == kBitOr) return static_cast<T>(old | operand);
    if (op == kBitXor) return static_cast<T>(old ^ operand);
    if (op == kMaskedSwap) return static_cast<T>((operand & comparand) | (old & ~comparand));
  }
  if constexpr (!kIsComplex<T>) {
    if (op == kMin) return std::min(old, operand);
    if (op == kMax) return std::max(old, operand);
    if (op == kSwapIfAtMost) return comparand <= old ? operand : old;
    if (op == kSwapIfLess) return comparand < old ? operand : old;
    if (op == kSwapIfAtLeast) return comparand >= old ? operand : old;
    if (op == kSwapIfGreater) return comparand > old ? operand : old;
  }
  // Unsigned arithmetic wraps, where signed overflow is undefined.
  using Wide = std::conditional_t<kIsInteger<T>, __uint128_t, T>;
  // NOLINTNEXTLINE(bugprone-signed-char-misuse)
  const auto wide = [](T value) { return static_cast<Wide>(value); };
  const auto truth = [](bool holds) { return holds ? T{1} : T{}; };
  switch (op) {
    case kSum:
      return static_cast<T>(wide(old) + wide(operand));
    case kDifference:
      return static_cast<T>(wide(old) - wide(operand));
    case kProduct:
      return static_cast<T>(wide(old) * wide(operand));
    case kLogicalAnd:
      return truth(old != T{} && operand != T{});
    case kLogicalOr:
      return truth(old != T{} || operand != T{});
    case kLogicalXor:
      return truth((old != T{}) != (operand != T{}));
    case kCompareAndSwap:
      return Equal(old, comparand) ? operand : old;
    case kSwapIfUnequal:
      return old != comparand ? operand : old;
    default:
      return operand;
  }
}

// Returns the element as it was.
template <typename T, typename Change>
T Update(std::byte* place, bool writes, Change change) {
  if constexpr (sizeof(T) <= sizeof(uint64_t)) {
    if (reinterpret_cast<uintptr_t>(place) % sizeof(T) == 0) {
      // The compilers know the alignment of an integer, and not that of a complex number.
      using Word = std::conditional_t<kIsComplex<T>, uint64_t, T>;
      const std::atomic_ref element(*reinterpret_cast<Word*>(place));
      Word old = element.load();
      while (writes && !element.compare_exchange_weak(
                           old, std::bit_cast<Word>(change(std::bit_cast<T>(old))))) {
      }
      return std::bit_cast<T>(old);
    }
  }
  const T old = Load<T>(place);
  if (writes) Store(change(old), place);
  return old;
}

template <typename T>
void Apply(AtomicOp op, std::span<std::byte> memory, std::byte* work) {
  const bool writes = op != AtomicOp::kRead;
  for (size_t at = 0; at < memory.size(); at += sizeof(T)) {
    const T operand = writes ? Load<T>(work + at) : T{};
    const T comparand = HasComparands(op) ? Load<T>(work + memory.size() + at) : T{};
    const T old = Update<T>(&memory[at], writes,
                            [&](T value) { return Combine(op, value, operand, comparand); });
    Store(old, work + at);
  }
}

}  // namespace

void ApplyAtomic(AtomicOp op, AtomicType type, std::span<std::byte> memory, std::byte* work) {
  // In the order of AtomicType.
  constexpr std::array kByType{Apply<int8_t>,
                               Apply<uint8_t>,
                               Apply<int16_t>,
                               Apply<uint16_t>,
                               Apply<int32_t>,
                               Apply<uint32_t>,
                               Apply<int64_t>,
                               Apply<uint64_t>,
                               Apply<float>,
                               Apply<double>,
                               Apply<std::complex<float>>,
                               Apply<std::complex<double>>,
                               Apply<long double>,
                               Apply<std::complex<long double>>,
                               Apply<__int128_t>,
                               Apply<__uint128_t>};
  kByType[static_cast<size_t>(type)](op, memory, work);
}

}  // namespace holdfast
