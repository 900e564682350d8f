#ifndef HOLDFAST_MESSAGING_SENDER_H_
#define HOLDFAST_MESSAGING_SENDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/list.h"
#include "base/pool.h"
#include "connection/event_log.h"
#include "connection/per_peer.h"
#include "holdfast/buffers.h"
#include "holdfast/counters.h"
#include "holdfast/limits.h"
#include "matching/sequencing.h"
#include "messaging/credit.h"
#include "messaging/message_info.h"
#include "operations/completion_sink.h"
#include "operations/copies.h"
#include "operations/loss_log.h"
#include "operations/post_order.h"
#include "operations/stall_timer.h"

namespace holdfast {

// A send, from its post until the peer needs nothing more of it. That may be long after it has been
// reported complete. Its state is Outgoing::state.
struct SendOperation : Copyable, ListNode<SendOperation> {
  MessageInfo Info() const { return InfoOf(peer, header); }
  // The program takes it for a success, and no completion could now tell of a failure.
  bool promised() const { return notify.sink == nullptr && state != State::kWithdrawn; }

  PeerId peer{};
  Notify notify;
  PostOrder order;
};

// Owns one endpoint's sends, within the limits, and reports their completion. A failure that the
// program will not hear of is logged.
//
// Towards each peer, sends start in the order they were posted, as credit and the connection allow.
// A short message with byte credit is eager: its payload goes with its header. Any other is a
// rendezvous, whose payload the peer asks for: a short one as soon as it has room, and a long one
// when a receive matches it.
//
// A buffered eager send that can start at once may go inline: the connection takes a copy, and no
// SendOperation is made. It counts towards the limits all the same.
class Sender {
 public:
  // All but the limits outlive this.
  Sender(const Limits& limits, const ConnectionTable& connections, Copies& copies,
         Counters& counters, EventLog& log, LossLog& losses)
      : max_sends_(limits.operations),
        connections_(connections),
        copies_(copies),
        counters_(counters),
        log_(log),
        losses_(losses) {}

  // From the program. These mean what they do in Engine.

  // A buffered send that can be copied is complete on return. `on_posted` is called before the copy
  // is made, so that the payload can leave first.
  Result<OperationId> Post(const Connection& to, SendBuffers buffers, const SendOptions& options,
                           Notify notify, PostOrder order,
                           absl::FunctionRef<void(OperationId)> on_posted);
  // False, with no effect, unless the send is buffered and the connection takes it inline.
  [[nodiscard]] bool PostInline(Connection& to, SendBuffers buffers, const SendOptions& options,
                                Notify notify, absl::FunctionRef<Time()> now);
  bool Cancel(OperationId id);
  void AddSuspensions(OperationId id, int count);
  void Detach(OperationId id);
  void DetachAll();
  // From now on every failure is logged, since the program may never read its completion.
  void StartClosing() { closing_ = true; }
  // Ok, unless sends that were promised have failed.
  Status BrokenPromises() const;

  // Reports as complete the sends to this endpoint itself that no receive has taken yet, and goes
  // on from copies. No limit applies, since only the sender could make room.
  void CompleteOwn();

  // From a connection. These mean what they do in ConnectionHandler.

  void OnWritable(Connection& connection, const PostOrder::Oldest& oldest, Time now);
  void OnSendFinished(SendOperation& send);
  void OnInlineDelivered(const Connection& connection, uint32_t count);
  // For a grant or a recall.
  void OnCredit(Connection& connection, const wire::Control& control);
  // Returns how many of the sends that it fails were promised.
  uint32_t OnClosed(const Connection& connection, std::span<const InlineMessage> undelivered);
  void OnMerged(const Connection& alias, const Connection& real);

  // Whether any send still needs something of the peer.
  bool busy(const Connection& connection) const;
  // Of the oldest that holds a fence, as all do but those that have completed and await a receive.
  // An inline send is older than any fence that still holds.
  uint64_t OldestSerial(const Connection& connection) const;
  struct Outstanding {
    OperationId id;
    wire::MessageHeader header;
    bool withdrawn = false;
  };
  std::optional<Outstanding> Oldest(const Connection& connection) const;
  // The name of the peer's limit that sends are waiting at, or null.
  const char* HeldBackBy(const Connection& connection) const;
  static OperationId IdOf(const SendOperation& send) {
    return OperationId{Pool<SendOperation>::HandleOf(send)};
  }

  // It differs for each serial, and names no operation that could be found.
  static OperationId IdOfInline(uint64_t serial) {
    return OperationId{(serial << 33 >> 1) | INT32_MAX};
  }

 private:
  struct Destination {
    List<SendOperation, SendOperation> queued;
    List<SendOperation, SendOperation> started;
    size_t live = 0;  // The inline ones, and those in either list that have not been withdrawn.
    size_t inlined = 0;
    SendSequences sequences;
    std::optional<SendCredit> credit;  // Once the connection is established.
    StallTimer held_back;
  };

  SendOperation* Find(OperationId id) const { return pool_.Find(static_cast<uint64_t>(id)); }
  Connection& ConnectionOf(const SendOperation& send) const {
    return *connections_.Find(send.peer);
  }
  static SendCredit& CreditOf(Destination& destination, const Connection& connection);
  enum class Buffers { kStillThere, kMayBeGone };
  void Detach(SendOperation& send, Buffers buffers);
  static void Report(SendOperation& send, const Status& status);
  // Reports the send, or else logs its failure; and destroys it.
  void Finish(SendOperation& send, const Status& status);
  void Destroy(SendOperation& send);
  void OnFailed(const MessageInfo& message, const Status& status, bool promised);
  void ReleaseInline(Destination& destination, size_t count);

  size_t max_sends_;
  const ConnectionTable& connections_;
  Copies& copies_;
  Counters& counters_;
  EventLog& log_;
  LossLog& losses_;

  PerPeer<Destination> destinations_;
  Pool<SendOperation> pool_;
  size_t inline_sends_ = 0;
  std::vector<OperationId> own_;  // Posted since CompleteOwn().
  bool closing_ = false;
  uint64_t broken_promises_ = 0;
  Status first_broken_promise_;
};

}  // namespace holdfast

#endif  // HOLDFAST_MESSAGING_SENDER_H_
