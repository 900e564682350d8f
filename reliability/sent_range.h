#ifndef HOLDFAST_RELIABILITY_SENT_RANGE_H_
#define HOLDFAST_RELIABILITY_SENT_RANGE_H_

#include <cstdint>

#include "seq/range_set.h"
#include "seq/sequence_number.h"

namespace holdfast {

// Names something to send, or something sent: what must go again if its packet is lost. It holds
// numbers, not pointers, so it can outlive its operation; and ranges, so it can be cut again.
struct SentRange {
  enum class Kind : uint8_t {
    kNone,
    kWhole,  // Operations that each fit one packet; `range` holds their numbers.
    kEager,  // Bytes `range` of the eager message `operation`.
    kBulk,   // Bytes `range` of the rendezvous `operation`.
  };

  static SentRange Whole(OperationNumber number) {
    return {.kind = Kind::kWhole, .range = {number.value(), number.value() + 1}};
  }

  bool is_bytes() const { return kind == Kind::kEager || kind == Kind::kBulk; }

  Kind kind = Kind::kNone;
  OperationNumber operation;
  Range<uint64_t> range;

  // The ResendBackoff's own. Both are 0 for a first transmission.
  uint32_t resend_round = 0;
  uint16_t packet_size = 0;
};

// Hears what became of data. It may hear of the same data more than once, and in both ways.
class SentRangeOwner {
 public:
  virtual void OnAcked(const SentRange& sent_range) = 0;
  virtual void OnLost(const SentRange& sent_range) = 0;

 protected:
  ~SentRangeOwner() = default;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_SENT_RANGE_H_
