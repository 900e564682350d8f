#include "onesided/rma_initiator.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/text.h"
#include "onesided/rma_window.h"
#include "operations/operation_limit.h"

namespace holdfast {
namespace {

using wire::Verdict;

Completion::Kind KindOf(const wire::Rma& rma) {
  if (rma.is_atomic()) return Completion::Kind::kAtomic;
  return rma.writes() ? Completion::Kind::kPut : Completion::Kind::kGet;
}

Status Explain(Verdict verdict, const Address& peer, const wire::MessageHeader& header) {
  struct Reason {
    StatusCode code;
    const char* text;
  };
  // In the order of Verdict.
  constexpr auto kReasons = std::to_array<Reason>({
      {StatusCode::kOk, ""},
      {StatusCode::kDenied, "no region has that key; it is wrong, or was deregistered"},
      {StatusCode::kDenied, "the range is out of the region's bounds"},
      {StatusCode::kDenied, "the region may not be read"},
      {StatusCode::kDenied, "the region may not be written"},
      {StatusCode::kDenied, "the peer has no completion queue to report it to"},
      {StatusCode::kPeerClosed, "the peer is closing"},
      {StatusCode::kDenied, "the region was deregistered part-way"},
      {StatusCode::kCancelled, "its request was destroyed part-way"},
  });
  if (verdict == Verdict::kDone) return {};
  const wire::Rma& rma = header.rma;
  const Reason& reason = kReasons[static_cast<size_t>(verdict)];
  return {reason.code,
          absl::StrFormat("%s of %d bytes at offset %d of a region at peer %s failed: %s",
                          rma.is_atomic() ? "an atomic"
                          : rma.writes()  ? "a put"
                                          : "a get",
                          rma.length, rma.offset, Describe(peer), reason.text)};
}

Status BehindADenial() {
  return {StatusCode::kCancelled,
          "the operation was never sent: it follows a fence, before which one was denied; a flush "
          "tells why, and lets later ones go"};
}

template <typename Role>
void MergeBySerial(List<RmaOperation, Role>& from, List<RmaOperation, Role>& into) {
  RmaOperation* later = into.front();
  while (RmaOperation* operation = from.PopFront()) {
    while (later != nullptr && later->order.serial < operation->order.serial)
      later = into.After(*later);
    later == nullptr ? into.PushBack(*operation)
                     : static_cast<ListNode<Role>&>(*operation).LinkBefore(*later);
  }
}

}  // namespace

// From the program

Result<OperationId> RmaInitiator::Post(const Connection& to, const RmaRequest& request,
                                       Notify notify, uint64_t serial) {
  const bool copy_refused = request.copy && !copies_.HasRoom(request.header.size);
  if (copy_refused && (request.header.rendezvous || !notify.blocks_caller()))
    return copies_.Refusal(request.header.size);
  if (pool_.size() >= max_operations_ && !notify.blocks_caller())
    return AtOperationLimit("one-sided operations are outstanding");
  Destination& destination = destinations_[to];
  if (destination.target_is_closing)
    return Explain(Verdict::kClosing, to.address(), request.header);

  RmaOperation& operation = pool_.Create();
  operation.header = request.header;
  operation.peer = to.id();
  operation.notify = notify;
  operation.order = OrderOf(to, serial);
  operation.results.Assign(request.results.parts(), copies_.blocks());
  operation.payload.Assign(request.data.parts(), copies_.blocks());
  if (request.copy) {
    const uint64_t operands = operation.payload.size();
    copies_.Make(operation);
    std::byte* rest = operation.copy.get() + operands;
    for (const auto part : request.comparands.parts())
      rest = std::copy(part.begin(), part.end(), rest);
  }
  outstanding_.PushBack(operation);
  destination.all.PushBack(operation);
  destination.queued.PushBack(operation);
  const OperationId id = IdOf(operation);
  if (destination.denied < destination.fence && destination.denied >= all_flushed_)
    Finish(operation, BehindADenial(), /*may_have_arrived=*/false);
  return id;
}

void RmaInitiator::Fence(const Connection& connection, uint64_t next_serial) {
  if (Destination* destination = destinations_.Find(connection)) destination->fence = next_serial;
}

OperationId RmaInitiator::Flush(PeerId peer, Notify notify, uint64_t next_serial) {
  RmaOperation& flush = pool_.Create();
  const OperationId id = IdOf(flush);
  flush.peer = peer;
  flush.notify = notify;
  flush.order.fence = next_serial;
  flush.failure = failures_.Take(Resolve(peer));
  if (peer == kAnyPeer) {
    all_flushed_ = next_serial;
  } else if (Destination* destination = destinations_.Find(*connections_.Find(peer))) {
    destination->denied = UINT64_MAX;
  }
  flushes_.PushBack(flush);
  FinishFlushes();
  return id;
}

bool RmaInitiator::Cancel(OperationId id) {
  RmaOperation* operation = Find(id);
  if (operation == nullptr || operation->started() || operation->is_flush()) return false;
  connections_.Find(operation->peer)->Wake();
  Finish(*operation, {StatusCode::kCancelled, "the operation was cancelled"},
         /*may_have_arrived=*/false);
  return true;
}

void RmaInitiator::AddSuspensions(OperationId id, int count) {
  RmaOperation* operation = Find(id);
  if (operation == nullptr) return;
  operation->order.suspensions += count;
  if (Connection* connection = connections_.Find(operation->peer)) connection->Wake();
}

void RmaInitiator::Detach(OperationId id) {
  if (RmaOperation* operation = Find(id)) Detach(*operation, Buffers::kStillThere);
}

void RmaInitiator::DetachAll() {
  // First, since cancelling another could complete one.
  while (RmaOperation* flush = flushes_.front()) Detach(*flush, Buffers::kMayBeGone);
  pool_.ForEach([this](RmaOperation& operation) { Detach(operation, Buffers::kMayBeGone); });
}

void RmaInitiator::Detach(RmaOperation& operation, Buffers buffers) {
  if (operation.is_flush()) {
    if (!operation.failure.ok())
      failures_.Add(Resolve(operation.peer), operation.failure, /*heard=*/false);
    return pool_.Destroy(operation);
  }
  operation.notify = {};
  operation.results.Clear(copies_.blocks());
  if (operation.copy || !operation.needs_payload()) return;
  const bool puts = operation.header.rma.writes();
  if (buffers == Buffers::kStillThere && puts && !operation.header.rendezvous &&
      copies_.HasRoom(operation.header.size))
    return copies_.Make(operation);

  Connection& connection = *connections_.Find(operation.peer);
  connection.Wake();
  if (operation.started()) {
    copies_.Release(operation);
    return static_cast<void>(connection.Withdraw(operation));  // It ends with the target's reply.
  }
  const Status status(StatusCode::kCancelled,
                      buffers == Buffers::kMayBeGone
                          ? "a put was never sent: its endpoint ended without Close()"
                          : "a put was never sent: its request was destroyed, and it could not be "
                            "copied (Limits::send_bytes)");
  if (puts) NoteFailure(operation, status);
  Finish(operation, status, /*may_have_arrived=*/false);
}

void RmaInitiator::NoteRefusal(PeerId peer, const Status& status) {
  // To a flush, kTryAgain would say that none of what it covers had any effect.
  failures_.Add(
      connections_.Find(peer) != nullptr ? Resolve(peer) : kAnyPeer,
      status.code() == StatusCode::kTryAgain
          ? Status(StatusCode::kCancelled, "an operation was refused: " + status.message())
          : status,
      /*heard=*/false);
}

void RmaInitiator::NoteUnheard(const Completion& completion) {
  if (completion.kind == Completion::Kind::kFlush)
    return NoteRefusal(completion.message.peer, completion.status);
  failures_.MarkUnheard(Resolve(completion.message.peer));
}

// From a connection

void RmaInitiator::OnWritable(Connection& connection, const PostOrder::Oldest& oldest) {
  Destination* destination = destinations_.Find(connection);
  if (destination == nullptr) return;
  if (destination->full_fence <= oldest.any) destination->full_fence = 0;
  while (RmaOperation* operation = destination->queued.front()) {
    const wire::Rma& rma = operation->header.rma;
    // Our own window bounds our copies. One operation may always go, however small the peer's is.
    const uint64_t window = std::min<uint64_t>(connection.peer_allows().rma_window, kRmaWindow);
    const bool fits = destination->cost == 0 || destination->cost + CostOf(rma) <= window;
    if (!operation->order.MayStart(oldest) || !fits || !connection.has_room()) break;
    destination->queued.Remove(*operation);
    destination->cost += CostOf(rma);
    if (rma.is_atomic()) operation->header.sequence = (destination->next_atomic++).wire();
    // It cannot be withdrawn, and its buffers may be gone when the endpoint ends. The window bounds
    // these copies.
    if (!operation->header.rendezvous && operation->header.size > 0 && !operation->copy)
      copies_.Make(*operation);
    connection.Send(*operation);
    destination->started.emplace(operation->number, operation);
    if (operation->is_long_get())
      connection.Expect(wire::AnswerTo(operation->number), *operation, rma.length);
  }
}

Admission RmaInitiator::OnReply(Connection& from, const wire::MessageFrame& frame) {
  const wire::MessageHeader& reply = frame.header;
  const auto& started = destinations_[from].started;
  const auto found = started.find(OperationNumber(reply.tag));
  // A long get can be revoked after all of it has arrived.
  if (found == started.end())
    return {reply.rma.verdict == Verdict::kRevoked ? FrameFate::kKept : FrameFate::kViolation};

  RmaOperation& operation = *found->second;
  const wire::Rma& asked = operation.header.rma;
  const bool done = reply.rma.verdict == Verdict::kDone;
  if (reply.size != (done && asked.reads() ? asked.length : 0) ||
      std::exchange(operation.reply_has_begun, true))
    return {FrameFate::kViolation};
  if (frame.is_fragment()) return {.sink = &operation};
  operation.Write(0, frame.payload);
  Conclude(operation, reply.rma.verdict);
  return {};
}

void RmaInitiator::Conclude(RmaOperation& operation, Verdict verdict) {
  Connection& connection = *connections_.Find(operation.peer);
  connection.Release(operation);
  if (operation.is_long_get()) connection.StopExpecting(wire::AnswerTo(operation.number));
  Destination& destination = destinations_[connection];
  destination.started.erase(operation.number);
  destination.cost -= CostOf(operation.header.rma);
  if (verdict == Verdict::kClosing) destination.target_is_closing = true;

  const Status status = Explain(verdict, connection.address(), operation.header);
  if (status.ok()) {
    ++counters_.accesses_made;
  } else {
    NoteFailure(operation, status);
    // A caller that blocks learns of it now, before it posts what depends on it.
    if (status.code() == StatusCode::kDenied && !operation.notify.blocks_caller())
      PassOnDenial(destination, operation);
  }
  Finish(operation, status, /*may_have_arrived=*/status.ok() || verdict >= Verdict::kRevoked);
}

void RmaInitiator::PassOnDenial(Destination& destination, const RmaOperation& denied) {
  const RmaOperation* flush = flushes_.front();
  while (flush != nullptr && !Covers(*flush, denied)) flush = flushes_.After(*flush);
  const uint64_t serial = denied.order.serial;
  const uint64_t until = flush != nullptr ? flush->order.fence : UINT64_MAX;
  if (serial >= all_flushed_ && flush == nullptr)
    destination.denied =
        destination.denied < all_flushed_ ? serial : std::min(destination.denied, serial);
  for (RmaOperation* next = destination.queued.front(); next != nullptr;) {
    RmaOperation& later = *std::exchange(next, destination.queued.After(*next));
    if (later.order.fence > serial && later.order.serial < until)
      Finish(later, BehindADenial(), /*may_have_arrived=*/false);
  }
}

void RmaInitiator::OnClosed(const Connection& connection) {
  if (Oldest(connection) != nullptr) {
    const Status& ended = connection.end_status();
    const Status started(ended.code(), ended.message() + "; the operation may have taken effect");
    const Status queued(ended.code(), ended.message() + "; the operation was never sent");
    while (RmaOperation* operation = destinations_[connection].all.front()) {
      const Status& status = operation->started() ? started : queued;
      NoteFailure(*operation, status);
      Finish(*operation, status, operation->started());
    }
  }
  destinations_.Erase(connection);
}

void RmaInitiator::OnMerged(const Connection& alias, const Connection& real) {
  Destination* from = destinations_.Find(alias);
  if (from == nullptr) return;
  Destination& into = destinations_[real];
  for (RmaOperation* moved = from->all.front(); moved != nullptr; moved = from->all.After(*moved))
    moved->peer = real.id();
  MergeBySerial(from->all, into.all);
  MergeBySerial(from->queued, into.queued);
  into.fence = std::max(into.fence, from->fence);
  into.full_fence = std::max(into.full_fence, from->full_fence);
  destinations_.Erase(alias);
}

// Endings

void RmaInitiator::Finish(RmaOperation& operation, const Status& status, bool may_have_arrived) {
  const wire::MessageHeader& header = operation.header;
  operation.notify({.kind = KindOf(header.rma),
                    .may_have_arrived = may_have_arrived,
                    .status = status,
                    .message = {.peer = operation.peer, .size = header.rma.length},
                    .received = status.ok() ? operation.results.size() : 0,
                    .offset = header.rma.offset,
                    .region = RegionKey{header.tag}});
  operation.results.Clear(copies_.blocks());
  copies_.Release(operation);
  pool_.Destroy(operation);
  FinishFlushes();
}

PeerId RmaInitiator::Resolve(PeerId id) const {
  const Connection* connection = connections_.Find(id);
  return connection != nullptr ? connection->id() : id;
}

bool RmaInitiator::Covers(const RmaOperation& flush, const RmaOperation& operation) const {
  return operation.order.serial < flush.order.fence &&
         (flush.peer == kAnyPeer || Resolve(flush.peer) == operation.peer);
}

void RmaInitiator::NoteFailure(const RmaOperation& operation, const Status& status) {
  bool covered = false;
  for (RmaOperation* flush = flushes_.front(); flush != nullptr; flush = flushes_.After(*flush)) {
    if (!Covers(*flush, operation)) continue;
    covered = true;
    if (flush->failure.ok()) flush->failure = status;
  }
  if (!covered) failures_.Add(operation.peer, status, /*heard=*/operation.notify.sink != nullptr);
}

void RmaInitiator::FinishFlushes() {
  for (RmaOperation* next = flushes_.front(); next != nullptr;) {
    RmaOperation& flush = *std::exchange(next, flushes_.After(*next));
    const Connection* connection = connections_.Find(flush.peer);
    const RmaOperation* oldest = flush.peer == kAnyPeer  ? outstanding_.front()
                                 : connection != nullptr ? Oldest(*connection)
                                                         : nullptr;
    if (oldest != nullptr && oldest->order.serial < flush.order.fence) continue;
    flush.notify(
        {.kind = Completion::Kind::kFlush, .status = flush.failure, .message = {flush.peer}});
    pool_.Destroy(flush);
  }
}

}  // namespace holdfast
