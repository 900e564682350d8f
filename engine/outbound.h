#ifndef HOLDFAST_ENGINE_OUTBOUND_H_
#define HOLDFAST_ENGINE_OUTBOUND_H_

#include <cstddef>
#include <cstdint>

#include "base/hash_map.h"
#include "base/list.h"
#include "engine/credit.h"
#include "engine/sends.h"
#include "holdfast/status.h"
#include "matching/sequencing.h"
#include "reliability/reassembler.h"
#include "reliability/send_queue.h"
#include "wire/frames.h"

namespace holdfast {

// The sender's half of the message protocols, towards one peer.
//
// Sends start in the order they were posted, as header credit and the operation window allow. A
// short message with byte credit carries its payload. Any other is announced, and the peer pulls
// the payload: a short one as soon as it has room, a long one when a receive matches it.
class Outbound {
 public:
  explicit Outbound(Sends& sends) : sends_(sends) {}

  // Whether any send still needs something of the peer.
  bool busy() const { return live_sends_ > 0; }
  // The name of the peer's limit that sends are waiting at, or null.
  const char* HeldBackBy() const {
    if (header_credit_ == 0 && !unstarted_.empty()) return "unexpected_messages";
    return unfetched_ > 0 ? "unexpected_bytes" : nullptr;
  }

  // Null if there is none.
  const SendOperation* oldest() const {
    return started_.empty() ? unstarted_.front() : started_.front();
  }

  void Post(SendOperation& send);
  // Removes the oldest send, which must not have started, so that it can go to another Outbound.
  SendOperation* TakeUnstarted();

  // `oldest_access` is the serial of the oldest one-sided operation that the peer has outstanding.
  void StartSends(SendQueue& queue, uint64_t oldest_access, Time now);
  // When the oldest send, if it is held back, may start.
  Time deadline(Time now) const {
    const SendOperation* next = unstarted_.front();
    return next != nullptr && next->not_before > now ? next->not_before : kNever;
  }
  void OnDelivered(SendOperation& send);
  // For the controls that a receiver sends.
  FrameFate OnControl(const wire::Control& control, SendQueue& queue);

  // For a send that has no number yet.
  void Cancel(SendOperation& send, const Status& status);
  // Frees the caller's buffers of a send that has one. It goes on from a copy if it can; if not,
  // the receive that matches it fails.
  void Detach(SendOperation& send, SendQueue& queue);
  // When the session ends. Its queue must not be used afterwards. Returns how many of the sends had
  // been promised.
  uint32_t FailAll(const Status& cause);

 private:
  FrameFate OnPull(const wire::Control& pull, SendQueue& queue);
  void OnAnswer(const wire::Control& answer, SendQueue& queue);
  void FinishIfSettled(SendOperation& send);
  void Finish(SendOperation& send, const Status& status);

  Sends& sends_;
  List<SendOperation, SendOperation> unstarted_;
  List<SendOperation, SendOperation> started_;
  // Those that the peer's controls may name: announced, or waiting to hear of their match.
  HashMap<OperationNumber, SendOperation*> answerable_;
  SendSequences sequences_;
  size_t live_sends_ = 0;
  size_t unfetched_ = 0;            // Short sends that were announced, and have not been pulled.
  uint64_t declined_unpulled_ = 0;  // Bounds the pulls that may name a send that is gone.
  uint64_t byte_credit_ = 0;
  uint64_t header_credit_ = kHeaderAllowance;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_OUTBOUND_H_
