#ifndef HOLDFAST_RELIABILITY_REASSEMBLER_H_
#define HOLDFAST_RELIABILITY_REASSEMBLER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/hash_map.h"
#include "seq/range_set.h"
#include "seq/sequence_number.h"
#include "wire/frames.h"

namespace holdfast {

// A message on its way in. Its owner derives from this, and keeps it alive while it is incomplete.
struct Incoming {
  enum class Role : uint8_t { kMessage, kRequest, kReply };
  Role role = Role::kMessage;  // Says which class that is.
};

// What became of a frame, from best to worst.
enum class FrameFate : uint8_t {
  kKept,
  kDuplicate,  // Acked all the same: the sender evidently missed the ack.
  kDeferred,   // Not kept, so its packet is not acked and it will come again.
  kViolation,  // No correct peer would have sent it.
};

// Hears of each message, byte and control of a session, and never of a finished one again.
class Recipient {
 public:
  // On a message's first frame, whichever that is. If the frame is a fragment, the recipient calls
  // Expect() and is then given its bytes.
  virtual FrameFate OnMessage(OperationNumber number, const wire::MessageFrame& frame) = 0;
  // The bytes are verified, within the message, and new.
  virtual void OnBytes(Incoming& message, uint64_t offset, wire::Bytes bytes) = 0;
  virtual void OnComplete(Incoming& message) = 0;
  virtual FrameFate OnControl(const wire::Control& control) = 0;

 protected:
  ~Recipient() = default;
};

// Makes one session's frames take effect exactly once, by operation number and byte range. Packet
// numbers play no part, so data may be resent on any rail and cut at any size.
class Reassembler {
 public:
  // Past this many gaps in one payload, a fragment that would open another is deferred.
  static constexpr size_t kMaxGaps = 8192;

  FrameFate Accept(const wire::MessageFrame& frame, Recipient& recipient);
  FrameFate Accept(const wire::DataFrame& frame, Recipient& recipient);
  FrameFate Accept(const wire::ControlFrame& frame, Recipient& recipient);

  // Awaits the first `size` bytes, at least one, of a message that is in fragments or being pulled.
  void Expect(OperationNumber number, Incoming& message, uint64_t size, bool pulled);
  // Stops awaiting a pulled message and returns it; null if it is not incomplete.
  Incoming* Abandon(OperationNumber number);
  // The same for every incomplete message, oldest first.
  std::vector<Incoming*> AbandonAll();

  bool incomplete() const { return !assemblies_.empty(); }

 private:
  struct Assembly {
    Incoming* message = nullptr;
    uint64_t size = 0;
    uint64_t missing = 0;
    bool pulled = false;
    RangeSet<uint64_t> arrived;
  };

  OperationNumber FirstUnseen() const;
  FrameFate Classify(OperationNumber number) const;
  FrameFate AddBytes(OperationNumber number, bool pulled, uint64_t offset, wire::Bytes bytes,
                     Recipient& recipient);

  RangeSet<OperationNumber> seen_;  // The operation window bounds its ranges.
  HashMap<OperationNumber, Assembly> assemblies_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_REASSEMBLER_H_
