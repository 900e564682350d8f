#ifndef HOLDFAST_ONESIDED_RMA_TARGET_H_
#define HOLDFAST_ONESIDED_RMA_TARGET_H_

#include <cstddef>

#include "base/block_pool.h"
#include "base/list.h"
#include "base/pool.h"
#include "connection/event_log.h"
#include "connection/per_peer.h"
#include "holdfast/counters.h"
#include "matching/sequencing.h"
#include "onesided/regions.h"
#include "operations/completion_sink.h"
#include "operations/stall_timer.h"
#include "reliability/operation_window.h"

namespace holdfast {

// A peer's request, from its first frame until the reply has been acked. It is the sink of the
// request's payload, and then the message that answers it.
struct RmaTargetOperation final : Outgoing,
                                  Incoming,
                                  ListNode<struct OfInitiator>,
                                  ListNode<struct Waiting>,
                                  ListNode<struct Blocked> {
  RmaTargetOperation() : Incoming(Role::kRmaRequest) {}

  void Write(uint64_t offset, wire::Bytes bytes) override;

  RegionKey key() const { return RegionKey{request.tag}; }

  PeerId peer{};
  OperationNumber request_number;
  wire::MessageHeader request;
  wire::Verdict verdict = wire::Verdict::kDone;
  std::byte* memory = nullptr;  // While a put writes to a region, or a long get reads from one.
  BlockPool::Block work;        // An atomic's payload, and then what the reply carries.
  bool request_complete = false;
};

// Serves the one-sided operations of an endpoint's peers: the target's half of their protocol.
//
// A request is checked when its first frame arrives, and answered once, when it is complete. The
// connection hands over each request and byte once, which is what makes its effect happen once.
// Puts go straight into the region, and long gets straight out of it. An atomic is gathered whole,
// and waits for the peer's earlier ones.
class RmaTarget {
 public:
  using Operation = RmaTargetOperation;

  struct Settings {
    const Regions* regions = nullptr;  // They outlive the target. Null if there are never any.
    Notify events;
    bool report_all = false;  // And not only puts with immediate data.
  };

  // An operation that must be reported waits while `max_unread` completions are unread.
  RmaTarget(const Settings& settings, size_t max_unread, const ConnectionTable& connections,
            Counters& counters, EventLog& log)
      : settings_(settings),
        max_unread_(max_unread),
        connections_(connections),
        counters_(counters),
        log_(log) {}

  // What is asked from now on is refused, or a busy peer could put off the close for ever.
  void StartClosing() { closing_ = true; }
  // The region has been removed. On return, nothing refers to its memory.
  void Revoke(RegionKey key);

  // From a connection. These mean what they do in ConnectionHandler.

  Admission OnRequest(Connection& from, OperationNumber number, const wire::MessageFrame& frame);
  void OnComplete(Operation& operation);
  void OnWithdrawn(Operation& operation);
  void OnWritable(Connection& connection, Time now);
  void OnSendFinished(Operation& operation) { Destroy(operation); }
  void OnClosed(const Connection& connection);

  // Whether the peer has ever asked for anything.
  bool serves(const Connection& connection) const { return sources_.Find(connection) != nullptr; }
  // Whether any of its operations waits for room in the completion queue.
  bool blocks(const Connection& connection) const {
    return serves(connection) && !sources_.Find(connection)->blocked.empty();
  }

 private:
  static constexpr size_t kSpareBytes = size_t{1} << 20;

  // Each operation is in `all`, and in at most one of the lists for Waiting.
  struct Source {
    List<Operation, OfInitiator> all;
    OutOfOrderQueue<Operation> early_atomics{kOperationWindow};
    List<Operation, Waiting> atomics;  // Those that have their place in the order.
    List<Operation, Waiting> replies;  // Waiting for room on the connection.
    List<Operation, Blocked> blocked;  // Complete, and waiting for room in the completion queue.
    uint64_t cost = 0;
    StallTimer queue_full;
  };

  Connection& ConnectionOf(const Operation& operation) const {
    return *connections_.Find(operation.peer);
  }
  Source& SourceOf(const Operation& operation) { return sources_[ConnectionOf(operation)]; }

  // Sets the verdict, and returns where in memory the operation begins.
  std::byte* Admit(Operation& operation) const;
  bool MustReport(const Operation& operation) const {
    return settings_.report_all || operation.request.has_immediate;
  }
  // True if the operation must wait for room for its report. OnWritable() then takes it up again.
  bool BlockIfQueueIsFull(Operation& operation);
  void Get(Operation& operation);
  void ApplyAtomics(const Source& source);
  void Reply(Operation& operation);
  void Report(const Operation& operation);
  void StopReading(const Operation& operation);
  void Destroy(Operation& operation);

  Settings settings_;
  size_t max_unread_;
  const ConnectionTable& connections_;
  Counters& counters_;
  EventLog& log_;

  bool closing_ = false;
  PerPeer<Source> sources_;
  BlockPool blocks_{kSpareBytes};
  List<Operation, Waiting> exposed_;  // Those that have `memory`.
  Pool<Operation> pool_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ONESIDED_RMA_TARGET_H_
