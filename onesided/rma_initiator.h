#ifndef HOLDFAST_ONESIDED_RMA_INITIATOR_H_
#define HOLDFAST_ONESIDED_RMA_INITIATOR_H_

#include <cstdint>

#include "base/hash_map.h"
#include "base/list.h"
#include "base/pool.h"
#include "connection/per_peer.h"
#include "holdfast/counters.h"
#include "holdfast/limits.h"
#include "onesided/rma_failures.h"
#include "onesided/rma_request.h"
#include "operations/completion_sink.h"
#include "operations/copies.h"
#include "operations/post_order.h"

namespace holdfast {

// A put, a get or an atomic, from its post until its target has answered; or else a flush.
struct RmaOperation final : Copyable,
                            Incoming,
                            ListNode<struct OfEndpoint>,
                            ListNode<struct OfPeer>,
                            ListNode<struct Queued> {
  RmaOperation() : Incoming(Role::kRmaReply) {}

  void Write(uint64_t offset, wire::Bytes bytes) override {
    if (results.size() > 0) results.CopyIn(offset, bytes);
  }

  bool is_flush() const { return !header.is_rma(); }
  bool is_long_get() const { return header.rma.reads() && header.rma.length > wire::kMaxReply; }

  PeerId peer{};
  Notify notify;
  PostOrder order;
  ScatterList<std::byte> results;  // Empty once they have been given back.
  Status failure;                  // Of a flush: the first among what it covers.
  bool reply_has_begun = false;
};

// Owns one endpoint's one-sided operations, and is the initiator's half of their protocol.
//
// Towards each peer they start in the order they were posted, as fences and its window allow. Each
// ends with its target's reply, which shows that the request arrived, acked or not. Fences and
// flushes are kept here alone: the target knows nothing of them.
class RmaInitiator {
 public:
  // All but the limits outlive this.
  RmaInitiator(const Limits& limits, const ConnectionTable& connections, Copies& copies,
               Counters& counters)
      : max_operations_(limits.operations),
        connections_(connections),
        copies_(copies),
        counters_(counters) {}

  // From the program. These mean what they do in Engine, and `next_serial` is that of its next
  // post.

  Result<OperationId> Post(const Connection& to, const RmaRequest& request, Notify notify,
                           uint64_t serial);
  void Fence(const Connection& connection, uint64_t next_serial);
  void FenceAll(const Connection& connection, uint64_t next_serial) {
    destinations_[connection].full_fence = next_serial;
  }
  OperationId Flush(PeerId peer, Notify notify, uint64_t next_serial);
  static bool IsRma(OperationId id) { return (static_cast<uint64_t>(id) & kRmaBit) != 0; }
  bool Cancel(OperationId id);
  void AddSuspensions(OperationId id, int count);
  void Detach(OperationId id);
  void DetachAll();

  // One could not even be posted, and the next flush is to say so.
  void NoteRefusal(PeerId peer, const Status& status);
  // The program has thrown away this completion of one that failed, without a look.
  void NoteUnheard(const Completion& completion);
  // A failure that neither a completion nor a flush has reported; or else ok.
  Status Unreported() const { return failures_.Unheard(); }

  // From a connection. These mean what they do in ConnectionHandler.

  void OnWritable(Connection& connection, const PostOrder::Oldest& oldest);
  Admission OnReply(Connection& from, const wire::MessageFrame& frame);
  void OnComplete(RmaOperation& operation) { Conclude(operation, wire::Verdict::kDone); }
  void OnClosed(const Connection& connection);
  void OnMerged(const Connection& alias, const Connection& real);
  void OnRemoved(const Connection& connection) { failures_.Anonymize(connection.id()); }

  // Null if none is outstanding.
  const RmaOperation* Oldest(const Connection& connection) const {
    const Destination* destination = destinations_.Find(connection);
    return destination != nullptr ? destination->all.front() : nullptr;
  }
  // Whether anything is outstanding, or a fence still waits for sends.
  bool Orders(const Connection& connection) const {
    const Destination* destination = destinations_.Find(connection);
    return destination != nullptr && (!destination->all.empty() || destination->full_fence != 0);
  }
  // For whatever is posted to the peer next.
  PostOrder OrderOf(const Connection& connection, uint64_t serial) const {
    const Destination* destination = destinations_.Find(connection);
    return destination != nullptr ? PostOrder{serial, destination->fence, destination->full_fence}
                                  : PostOrder{serial};
  }
  static OperationId IdOf(const RmaOperation& operation) {
    return OperationId{Pool<RmaOperation>::HandleOf(operation) | kRmaBit};
  }

 private:
  // No pool has so many objects that a handle needs this bit.
  static constexpr uint64_t kRmaBit = uint64_t{1} << 31;

  // Both lists are in order of serial.
  struct Destination {
    List<RmaOperation, OfPeer> all;
    List<RmaOperation, Queued> queued;
    HashMap<OperationNumber, RmaOperation*> started;
    uint64_t cost = 0;  // Of those started.
    uint64_t fence = 0;
    uint64_t full_fence = 0;       // 0 again once all before it have ended.
    uint64_t denied = UINT64_MAX;  // The first that has been denied since the last flush.
    MessageNumber next_atomic;
    bool target_is_closing = false;
  };

  RmaOperation* Find(OperationId id) const {
    return pool_.Find(static_cast<uint64_t>(id) ^ kRmaBit);
  }
  enum class Buffers { kStillThere, kMayBeGone };
  void Detach(RmaOperation& operation, Buffers buffers);
  // For one that has been answered.
  void Conclude(RmaOperation& operation, wire::Verdict verdict);
  void Finish(RmaOperation& operation, const Status& status, bool may_have_arrived);
  void NoteFailure(const RmaOperation& operation, const Status& status);
  // Cancels what waits behind a fence for this one, up to the next flush.
  void PassOnDenial(Destination& destination, const RmaOperation& denied);
  bool Covers(const RmaOperation& flush, const RmaOperation& operation) const;
  void FinishFlushes();
  // The peer that an alias has turned out to name; otherwise `id`.
  PeerId Resolve(PeerId id) const;

  size_t max_operations_;
  const ConnectionTable& connections_;
  Copies& copies_;
  Counters& counters_;

  PerPeer<Destination> destinations_;
  List<RmaOperation, OfEndpoint> outstanding_;
  List<RmaOperation, OfEndpoint> flushes_;
  RmaFailures failures_;
  uint64_t all_flushed_ = 0;  // The serial that the last flush of every peer went up to.
  Pool<RmaOperation> pool_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ONESIDED_RMA_INITIATOR_H_
