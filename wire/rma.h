#ifndef HOLDFAST_WIRE_RMA_H_
#define HOLDFAST_WIRE_RMA_H_

#include <cstdint>

#include "holdfast/remote.h"
#include "seq/sequence_number.h"
#include "wire/bytes.h"

namespace holdfast::wire {

// What became of a request, in the words of its target.
enum class Verdict : uint8_t {
  kDone = 0,
  kNoSuchKey = 1,
  kOutOfBounds = 2,
  kNotReadable = 3,
  kNotWritable = 4,
  kNoQueue = 5,  // It has to be reported, and the target has no completion queue.
  kClosing = 6,
  kRevoked = 7,    // The region was deregistered while it was under way.
  kWithdrawn = 8,  // By its initiator.
};

// The data of a get or an atomic travels in the reply up to this size, and in data frames above it.
inline constexpr size_t kMaxReply = kMaxAtomicBytes;

// The number under which the data frames of the long get `request` travel.
constexpr OperationNumber AnswerTo(OperationNumber request) {
  return OperationNumber(request.value() | uint64_t{1} << 63);
}

// The part of a header that makes a message a one-sided request, or the reply to one. The header's
// tag is then the region's key, or in a reply the request's operation number.
struct Rma {
  enum class Verb : uint8_t { kNone, kPut, kGet, kAccumulate, kFetch, kReply };

  bool is_atomic() const { return verb == Verb::kAccumulate || verb == Verb::kFetch; }
  bool reads() const { return verb == Verb::kGet || verb == Verb::kFetch; }
  bool writes() const { return verb == Verb::kPut || (is_atomic() && op != AtomicOp::kRead); }
  // Of a request: the data of a put; the operands of an atomic, and then its comparands.
  uint64_t payload_size() const { return !writes() ? 0 : HasComparands(op) ? 2 * length : length; }
  friend bool operator==(const Rma&, const Rma&) = default;

  uint64_t offset = 0;
  uint64_t length = 0;  // Of the memory that it covers.
  Verb verb = Verb::kNone;
  AtomicOp op = AtomicOp::kSum;
  AtomicType type = AtomicType::kInt8;
  Verdict verdict = Verdict::kDone;
};

size_t RmaSize(const Rma& rma);
void PutRma(Writer& writer, const Rma& rma);
Rma GetRma(Reader& reader);

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_RMA_H_
