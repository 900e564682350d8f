#ifndef HOLDFAST_CONNECTION_RENDEZVOUS_H_
#define HOLDFAST_CONNECTION_RENDEZVOUS_H_

#include <cstdint>

#include "base/hash_map.h"
#include "reliability/outgoing.h"
#include "reliability/recipient.h"
#include "reliability/send_queue.h"
#include "wire/frames.h"

namespace holdfast {

// The sender's half of the rendezvous protocol on one connection, for messages and puts alike. It
// moves each Outgoing through its states, and says when the peer needs nothing more of it.
//
// A rendezvous sends a header alone (request to send). The payload follows when the receiver asks
// for it (clear to send). Until all of it is acked, the sender may withdraw it.
class Rendezvous {
 public:
  struct Outcome {
    FrameFate fate = FrameFate::kKept;
    Outgoing* finished = nullptr;  // It is no longer known here.
  };

  explicit Rendezvous(SendQueue& queue) : queue_(queue) {}

  // For an eager message too. The queue must have room.
  void Start(Outgoing& message);
  // For a clear to send, a match or a decline.
  Outcome OnControl(const wire::Control& control);
  // The next message that an ack has finished, or null.
  Outgoing* PopFinished();

  // The payload, which is still needed, will not be read again. True if that finishes the message.
  // Otherwise it finishes when the receiver asks for the payload or declines it. An eager message
  // may get neither answer, so withdraw one only from a connection that is about to close.
  [[nodiscard]] bool Withdraw(Outgoing& message);
  // Forgets a message whose fate is known by other means, such as a reply to it.
  void Release(Outgoing& message);

  // Whether a short message waits for a clear to send. That shows a receiver that is out of room.
  bool any_short_waiting() const { return short_waiting_ > 0; }

 private:
  void Track(Outgoing& message);
  Outcome OnClearToSend(Outgoing& message, uint64_t size);
  Outgoing* FinishIfSettled(Outgoing& message);
  void StopWaiting(const Outgoing& message);
  void SendWithdrawn(OperationNumber number) {
    queue_.Add({wire::Control::Type::kWithdrawn, number});
  }

  SendQueue& queue_;
  // Those that the peer's controls may name: a rendezvous, or one that waits to hear of its match.
  HashMap<OperationNumber, Outgoing*> answerable_;
  uint64_t short_waiting_ = 0;
  // Those that ended while they waited for a clear to send, which may still be on its way. This
  // bounds the controls that may name a message that is gone.
  uint64_t ended_waiting_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_RENDEZVOUS_H_
