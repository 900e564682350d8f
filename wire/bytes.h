// Reads and writes the wire's integers: fixed-width little-endian ones, and LEB128 varints.

#ifndef HOLDFAST_WIRE_BYTES_H_
#define HOLDFAST_WIRE_BYTES_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>

#include "base/check.h"

namespace holdfast::wire {

static_assert(std::endian::native == std::endian::little, "integers are copied as they lie");

using Bytes = std::span<const std::byte>;

constexpr size_t VarintSize(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

// Appends to a buffer. The caller makes sure, from room(), that what it writes fits.
class Writer {
 public:
  explicit Writer(std::span<std::byte> buffer)
      : begin_(buffer.data()), next_(begin_), end_(begin_ + buffer.size()) {}

  size_t size() const { return next_ - begin_; }
  size_t room() const { return end_ - next_; }

  // The next `size` bytes, for the caller to fill.
  std::span<std::byte> Extend(size_t size) {
    Check(size <= room(), "what is written fits its buffer");
    next_ += size;
    return {next_ - size, size};
  }

  template <typename T, size_t kWidth = sizeof(T)>
  void Put(T value) {
    std::memcpy(Extend(kWidth).data(), &value, kWidth);
  }

  [[gnu::always_inline]] void PutVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) Put(static_cast<uint8_t>(value | 0x80));
    Put(static_cast<uint8_t>(value));
  }

  void PutBytes(Bytes bytes) { std::copy(bytes.begin(), bytes.end(), Extend(bytes.size()).data()); }

 private:
  std::byte* begin_;
  std::byte* next_;
  std::byte* end_;
};

// Consumes bytes of any origin. After a read past the end or a value out of range, ok() stays false
// and reads give zeros, so a parser checks once, when it has read a whole frame.
class Reader {
 public:
  explicit Reader(Bytes bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }
  size_t size() const { return rest_.size(); }
  void Skip() { rest_ = {}; }  // All that is left.

  void Require(bool condition) {
    if (condition) return;
    ok_ = false;
    rest_ = {};
  }

  Bytes GetBytes(uint64_t size) {
    Require(size <= rest_.size());
    if (!ok_) return {};
    const Bytes bytes = rest_.first(size);
    rest_ = rest_.subspan(size);
    return bytes;
  }

  template <typename T, size_t kWidth = sizeof(T)>
  T Get() {
    T value{};  // NOLINT(bugprone-invalid-enum-default-initialization): parsers check the range.
    if (rest_.size() < kWidth) [[unlikely]] {
      Require(false);
      return value;
    }
    std::memcpy(&value, rest_.data(), kWidth);
    rest_ = rest_.subspan(kWidth);
    return value;
  }

  template <typename T = uint64_t>
  T GetVarint() {
    if (!rest_.empty() && rest_.front() < std::byte{0x80}) [[likely]]
      return Get<uint8_t>();
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const uint64_t byte = Get<uint8_t>();
      Require(shift < 63 || byte <= 1);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80 || !ok_) break;
    }
    Require(value <= std::numeric_limits<T>::max());
    return ok_ ? static_cast<T>(value) : 0;
  }

 private:
  Bytes rest_;
  bool ok_ = true;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_BYTES_H_
