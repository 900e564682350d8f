#ifndef HOLDFAST_MESSAGING_MAILBOX_H_
#define HOLDFAST_MESSAGING_MAILBOX_H_

#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/block_pool.h"
#include "base/pool.h"
#include "connection/per_peer.h"
#include "holdfast/buffers.h"
#include "holdfast/counters.h"
#include "holdfast/limits.h"
#include "matching/matcher.h"
#include "matching/sequencing.h"
#include "messaging/arrivals.h"
#include "messaging/receive_operation.h"
#include "operations/completion_sink.h"
#include "operations/loss_log.h"
#include "reliability/operation_window.h"

namespace holdfast {

// Brings one endpoint's receives and arrived messages together, in order, and completes the
// receives. A payload that is matched before it arrives goes straight into the receive's buffers.
//
// A message whose payload can no longer come keeps its place, and fails the receive that matches
// it. So no receive ever silently skips a message.
class Mailbox {
 public:
  Mailbox(const Limits& limits, const ConnectionTable& connections, Arrivals& arrivals,
          Counters& counters, LossLog& losses);

  // Is shown each message that has been stored, before its receive completes. It may change the
  // bytes, and must not call the mailbox.
  using Observer =
      std::function<void(const Completion& completion, ScatterList<std::byte>& buffers)>;
  void Observe(Observer observer) { observer_ = std::move(observer); }

  // From the program. A selector's source is kAnyPeer or the id of a peer that is in the table.
  // With no buffers, Post() makes a claim.
  Result<OperationId> Post(const Selector& selector, std::optional<ReceiveBuffers> buffers,
                           Notify notify);
  Result<OperationId> Post(MessageId claimed, ReceiveBuffers buffers, Notify notify);
  Result<OperationId> PostMany(const Selector& selector, std::span<std::byte> buffer,
                               size_t min_free, Notify notify);
  std::optional<MessageInfo> Probe(const Selector& selector, bool claim);
  static bool IsReceive(OperationId id) { return (static_cast<uint64_t>(id) & kReceiveBit) != 0; }
  // True if the receive was still unmatched; it then completes as cancelled.
  bool Cancel(OperationId id);
  // Ends the receive without a completion. What is still to come of its message is discarded.
  void Detach(OperationId id);
  void DetachAll();
  // Does nothing if there is no such claim.
  void DiscardClaim(MessageId claimed);
  void ReleaseContext(Context context);
  // Fails the unmatched receives, and discards every unmatched message from now on.
  void Close(const Status& status);

  template <typename Visit>
  void ForEachReceive(Visit visit) const {
    receives_.ForEach(visit);
  }
  static OperationId IdOf(const ReceiveOperation& receive);

  // Whether any unmatched receive names the peer.
  bool Awaits(const Connection& connection) const {
    const Source* source = sources_.Find(connection);
    return source != nullptr && source->posted_receives > 0;
  }

  // From a connection. These mean what they do in ConnectionHandler.
  Admission OnMessage(Connection& from, OperationNumber number, const wire::MessageFrame& frame);
  void OnPayloadEnded(Arrival& arrival, Arrival::Payload how);
  void OnClosed(const Connection& connection, std::span<Incoming* const> incomplete);
  void OnMerged(const Connection& alias, const Connection& real);
  void OnRemoved(const Connection& connection);

 private:
  struct Source {
    OutOfOrderQueue<Arrival> early{kOperationWindow};
    uint32_t posted_receives = 0;  // Unmatched ones that name this peer.
    Ring<OperationId> slices;      // Those of its messages, which complete in this order.
  };

  static constexpr uint64_t kReceiveBit = uint64_t{1} << 63;

  Result<ReceiveOperation*> Create(const std::optional<ReceiveBuffers>& buffers, Notify notify);
  ReceiveOperation* Find(OperationId id) const;
  void Seek(ReceiveOperation& receive);
  void Unpost(ReceiveOperation& receive);
  void SetPosted(ReceiveOperation& receive, bool posted);

  // The receive that a whole eager message can go straight to, with no Arrival; or null.
  ReceiveOperation* WaitingFor(const Connection& from, Source& source,
                               const wire::MessageFrame& frame);
  void Admit(Arrival& arrival);
  MessageInfo Claim(Arrival& arrival);
  void Match(Arrival& arrival, ReceiveOperation& receive);
  // False if that used the buffer up, and `whole` may be gone.
  bool MatchSlice(Arrival& arrival, ReceiveOperation& whole);
  void FinishIfReady(Arrival& arrival);
  void FinishSlices(Source& source);
  void Conclude(Arrival& arrival);
  Source* SourceOf(const Arrival& arrival);
  Status Outcome(const Arrival& arrival) const;
  void Finish(ReceiveOperation& receive, Completion&& completion);
  void Fail(ReceiveOperation& unmatched, const Status& status);
  void Discard(Arrival& arrival);

  // Oldest first.
  std::vector<ReceiveOperation*> Unmatched(absl::FunctionRef<bool(const Selector&)> which) const;
  void FailUnmatched(absl::FunctionRef<bool(const Selector&)> which, const Status& status);
  void DiscardUnexpected(absl::FunctionRef<bool(const Envelope&)> which);

  size_t max_receives_;
  const ConnectionTable& connections_;
  Arrivals& arrivals_;
  Counters& counters_;
  LossLog& losses_;
  PerPeer<Source> sources_;
  Matcher matcher_;
  BlockPool part_lists_;
  Pool<ReceiveOperation> receives_;
  Observer observer_;
  bool closed_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_MESSAGING_MAILBOX_H_
