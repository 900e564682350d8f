#ifndef HOLDFAST_RELIABILITY_CARGO_H_
#define HOLDFAST_RELIABILITY_CARGO_H_

#include <cstdint>

#include "seq/range_set.h"
#include "seq/sequence_number.h"

namespace holdfast {

// Names something to send, or something sent: what must go again if its packet is lost. It holds
// numbers, not pointers, so it can outlive its operation; and ranges, so it can be cut again.
struct Cargo {
  enum class Kind : uint8_t {
    kNone,
    kWhole,  // Operations that each fit one packet; `range` holds their numbers.
    kShort,  // Bytes `range` of the short message `operation`.
    kBulk,   // Bytes `range` of the pulled message `operation`.
  };

  bool is_bytes() const { return kind == Kind::kShort || kind == Kind::kBulk; }

  Kind kind = Kind::kNone;
  OperationNumber operation;
  Range<uint64_t> range;

  // The ResendBackoff's own. Both are 0 for a first transmission.
  uint32_t resend_round = 0;
  uint16_t packet_size = 0;
};

// Hears what became of cargo. It may hear of the same cargo more than once, and in both ways.
class CargoOwner {
 public:
  virtual void OnAcked(const Cargo& cargo) = 0;
  virtual void OnLost(const Cargo& cargo) = 0;

 protected:
  ~CargoOwner() = default;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_CARGO_H_
