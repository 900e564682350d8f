#ifndef HOLDFAST_RELIABILITY_RECIPIENT_H_
#define HOLDFAST_RELIABILITY_RECIPIENT_H_

#include <cstdint>

#include "seq/sequence_number.h"
#include "wire/frames.h"

namespace holdfast {

// A message on its way in, as the place where its payload goes. Its owner keeps it alive while any
// of that is expected.
class Incoming {
 public:
  enum class Role : uint8_t { kMessage, kRmaRequest, kRmaReply };

  // The bytes are verified, within the message, and new. It only copies them.
  virtual void Write(uint64_t offset, wire::Bytes bytes) = 0;

  // Where all of its payload that is wanted goes, if that is one buffer that nothing else uses
  // meanwhile. It may be read back, and written to before the bytes are known to be right.
  virtual std::span<std::byte> destination() { return {}; }

  // Says which class derives from this.
  Role role() const { return role_; }

 protected:
  explicit Incoming(Role role) : role_(role) {}
  ~Incoming() = default;

 private:
  Role role_;
};

// What became of a frame, from best to worst.
enum class FrameFate : uint8_t {
  kKept,
  kDuplicate,  // It is acked all the same, since the sender evidently missed the ack.
  kDeferred,   // It was not kept, so its packet is not acked and it will come again.
  kViolation,  // No correct peer would have sent it.
};

// The answer to a message's first frame.
struct Admission {
  FrameFate fate = FrameFate::kKept;
  // If the frame is a fragment: where its bytes, and those of the other fragments, are to go.
  Incoming* sink = nullptr;
};

// Hears of each message and control that a channel receives, exactly once.
class Recipient {
 public:
  // For a message's first frame, whichever that is. The payload of a frame that is whole is the
  // recipient's to copy.
  virtual Admission OnMessage(OperationNumber number, const wire::MessageFrame& frame) = 0;
  // Every byte that was expected for the sink has been written.
  virtual void OnComplete(Incoming& sink) = 0;
  virtual FrameFate OnControl(const wire::Control& control) = 0;

  // The peer has a new locator at this place in its list.
  virtual void OnPeerLocator(size_t /*place*/, const Locator& /*locator*/) {}

 protected:
  ~Recipient() = default;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RECIPIENT_H_
