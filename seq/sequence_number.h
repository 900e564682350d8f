// The counters of the protocol, one type each.

#ifndef HOLDFAST_SEQ_SEQUENCE_NUMBER_H_
#define HOLDFAST_SEQ_SEQUENCE_NUMBER_H_

#include <compare>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

namespace holdfast {

// A counter that has 64 bits here and never wraps, and only its low bits on the wire, where it
// does. Unwrap() restores the rest once, at the edge; after that plain comparisons are right.
template <typename Role, typename WireType>
class SequenceNumber {
 public:
  using Wire = WireType;

  // Every counter starts just below its wrap, so that each connection crosses one in its first
  // moments, not for the first time days into a job.
  constexpr SequenceNumber() = default;
  constexpr explicit SequenceNumber(uint64_t value) : value_(value) {}

  constexpr uint64_t value() const { return value_; }
  constexpr Wire wire() const { return static_cast<Wire>(value_); }

  // The number nearest to this one that has `wire` as its low bits.
  constexpr SequenceNumber Unwrap(Wire wire) const {
    const auto ahead = static_cast<std::make_signed_t<Wire>>(wire - this->wire());
    return SequenceNumber(value_ + static_cast<uint64_t>(int64_t{ahead}));
  }

  constexpr SequenceNumber& operator++() { return *this = *this + 1; }
  constexpr SequenceNumber operator++(int) { return std::exchange(*this, *this + 1); }
  constexpr SequenceNumber operator+(uint64_t steps) const {
    return SequenceNumber(value_ + steps);
  }
  constexpr SequenceNumber operator-(uint64_t steps) const {
    return SequenceNumber(value_ - steps);
  }
  // How far this is past `earlier`.
  constexpr uint64_t operator-(SequenceNumber earlier) const { return value_ - earlier.value_; }

  friend constexpr auto operator<=>(SequenceNumber, SequenceNumber) = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, SequenceNumber number) {
    return Hash::combine(std::move(hash), number.value_);
  }

 private:
  uint64_t value_ = std::numeric_limits<Wire>::max() - 7;
};

// Counts the datagrams sent on one rail. It serves loss recovery only, and is never reused.
using PacketNumber = SequenceNumber<struct PacketRole, uint32_t>;

// Counts the messages and controls of one connection. Exactly-once is decided on it.
using OperationNumber = SequenceNumber<struct OperationRole, uint32_t>;

// Counts the messages to one peer in one lane of contexts. Matching order is decided on it.
using MessageNumber = SequenceNumber<struct MessageRole, uint16_t>;

}  // namespace holdfast

#endif  // HOLDFAST_SEQ_SEQUENCE_NUMBER_H_
