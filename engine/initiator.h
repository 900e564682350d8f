#ifndef HOLDFAST_ENGINE_INITIATOR_H_
#define HOLDFAST_ENGINE_INITIATOR_H_

#include <cstdint>
#include <optional>

#include "base/pool.h"
#include "engine/access_failures.h"
#include "engine/access_request.h"
#include "engine/access_state.h"
#include "engine/peer_table.h"
#include "holdfast/counters.h"
#include "holdfast/limits.h"

namespace holdfast {

// Owns one endpoint's one-sided operations, and is the initiator's half of their protocol.
//
// Towards each peer they start in the order they were posted, as fences and kAccessWindow allow.
// Each ends with its target's answer, which shows that the request arrived, acked or not. Fences
// and flushes are kept here alone: the target knows nothing of them.
class Initiator {
 public:
  Initiator(const Limits& limits, PeerTable& peers, Copies& copies, Counters& counters)
      : max_operations_(limits.operations), peers_(peers), copies_(copies), counters_(counters) {}

  // From the program. Post() needs a link.
  Result<OperationId> Post(Peer& peer, const AccessRequest& request, Notify notify);
  void Fence(Peer& peer) const;
  // One could not even be posted, and the next flush is to say so.
  void NoteRefusal(PeerId peer, const Status& status);
  // The program has thrown away this completion of one that failed, without a look.
  void NoteUnheard(const Completion& completion);
  OperationId Flush(PeerId peer, Notify notify);
  static OperationId IdOf(const AccessOperation& operation) {
    return OperationId{Pool<AccessOperation>::HandleOf(operation) | kAccessBit};
  }
  // Null for the id of any other kind of operation.
  AccessOperation* Find(OperationId id) const {
    return pool_.Find(static_cast<uint64_t>(id) ^ kAccessBit);
  }
  // As in Engine. The peer must be seen to afterwards.
  bool Cancel(AccessOperation& operation);
  void Detach(AccessOperation& operation);
  void DetachAll();
  // A failure that neither a completion nor a flush has reported; or else ok.
  Status Unreported() const { return failures_.Unheard(); }

  // For a peer that has a session.
  static void Start(Peer& peer, Time now);
  FrameFate OnReply(Peer& peer, OperationNumber number, const wire::MessageFrame& frame);
  // Nothing if the pull is not for a put.
  static std::optional<FrameFate> OnPull(Peer& peer, const wire::Control& pull);
  static void OnBytes(AccessOperation& operation, uint64_t offset, wire::Bytes bytes);
  void OnComplete(AccessOperation& operation);

  // Once the peer has its fate and no session, and while it has its link.
  void OnPeerEnded(Peer& peer);
  void OnPeerRemoved(const Peer& peer) { failures_.Anonymize(peer.id); }
  // Hands what waits on an alias to the peer that it names.
  static void Redirect(Peer& alias, Peer& real);

 private:
  // No pool has so many objects that a handle needs this bit.
  static constexpr uint64_t kAccessBit = uint64_t{1} << 31;

  // For one that has been answered.
  void Conclude(Peer& peer, AccessOperation& operation, wire::Verdict verdict);
  void Finish(AccessOperation& operation, const Status& status, bool may_have_arrived);
  void NoteFailure(const AccessOperation& operation, const Status& status);

  void FinishFlushes();
  // The peer that an alias has turned out to name; otherwise `id`.
  PeerId Resolve(PeerId id) const;

  size_t max_operations_;
  PeerTable& peers_;
  Copies& copies_;
  Counters& counters_;
  uint64_t next_serial_ = 0;
  List<AccessOperation, OfEndpoint> outstanding_;
  List<AccessOperation, OfEndpoint> flushes_;
  AccessFailures failures_;
  Pool<AccessOperation> pool_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_INITIATOR_H_
