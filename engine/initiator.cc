#include "engine/initiator.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "engine/operation_limit.h"

namespace holdfast {

namespace {

using Verb = wire::Access::Verb;
using wire::Verdict;

Completion::Kind KindOf(const wire::Access& access) {
  if (access.is_atomic()) return Completion::Kind::kAtomic;
  return access.writes() ? Completion::Kind::kPut : Completion::Kind::kGet;
}

Status Explain(Verdict verdict, const Peer& peer, const wire::MessageHeader& header) {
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
  const wire::Access& access = header.access;
  const Reason& reason = kReasons[static_cast<size_t>(verdict)];
  return {reason.code,
          absl::StrFormat("%s of %d bytes at offset %d of key %#x at peer %s failed: %s",
                          access.is_atomic() ? "an atomic"
                          : access.writes()  ? "a put"
                                             : "a get",
                          access.length, access.offset, header.tag, Describe(peer.address),
                          reason.text)};
}

OutgoingAccesses& AccessesOf(Link& link) {
  if (!link.accesses) link.accesses = std::make_unique<OutgoingAccesses>();
  return *link.accesses;
}

AccessOperation* FindStarted(const Link& link, OperationNumber number) {
  if (!link.accesses) return nullptr;
  const auto found = link.accesses->started.find(number);
  return found == link.accesses->started.end() ? nullptr : found->second;
}

template <typename Role>
void MergeBySerial(List<AccessOperation, Role>& from, List<AccessOperation, Role>& into) {
  AccessOperation* later = into.front();
  while (AccessOperation* operation = from.PopFront()) {
    while (later != nullptr && later->serial < operation->serial) later = into.After(*later);
    later == nullptr ? into.PushBack(*operation)
                     : static_cast<ListNode<Role>&>(*operation).LinkBefore(*later);
  }
}

}  // namespace

// From the program

Result<OperationId> Initiator::Post(Peer& peer, const AccessRequest& request, Notify notify) {
  const bool copy_refused = request.copy && !copies_.HasRoom(request.header.size);
  if (copy_refused && (request.header.announced || !notify.blocks_caller()))
    return copies_.Refusal(request.header.size);
  if (pool_.size() >= max_operations_ && !notify.blocks_caller())
    return AtOperationLimit("one-sided operations are outstanding");
  OutgoingAccesses& accesses = AccessesOf(*peer.link);
  if (accesses.target_is_closing) return Explain(Verdict::kClosing, peer, request.header);
  AccessOperation& operation = pool_.Create();
  operation.header = request.header;
  operation.peer = peer.id;
  operation.notify = notify;
  operation.serial = next_serial_++;
  operation.fence = accesses.fence;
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
  accesses.all.PushBack(operation);
  accesses.unstarted.PushBack(operation);
  return IdOf(operation);
}

void Initiator::Fence(Peer& peer) const {
  if (peer.link && peer.link->accesses) peer.link->accesses->fence = next_serial_;
}

OperationId Initiator::Flush(PeerId peer, Notify notify) {
  AccessOperation& flush = pool_.Create();
  const OperationId id = IdOf(flush);
  flush.peer = peer;
  flush.notify = notify;
  flush.fence = next_serial_;
  flush.failure = failures_.Take(Resolve(peer));
  flushes_.PushBack(flush);
  FinishFlushes();
  return id;
}

bool Initiator::Cancel(AccessOperation& operation) {
  if (operation.numbered || operation.is_flush()) return false;
  Finish(operation, {StatusCode::kCancelled, "the operation was cancelled"}, false);
  return true;
}

void Initiator::Detach(AccessOperation& operation) {
  if (operation.is_flush()) {
    if (!operation.failure.ok())
      failures_.Add(Resolve(operation.peer), operation.failure, /*heard=*/false);
    return pool_.Destroy(operation);
  }
  operation.notify = {};
  operation.results.Clear(copies_.blocks());
  if (operation.copy) return;
  const bool puts = operation.header.access.writes();
  // The window bounds the copies of those that have started.
  if (!operation.header.announced &&
      (operation.numbered || (puts && copies_.HasRoom(operation.header.size))))
    return copies_.Make(operation);
  if (!operation.numbered) {
    const Status status(StatusCode::kCancelled,
                        "a put was never sent: its request was destroyed, and it could not be "
                        "copied (Limits::send_bytes)");
    if (puts) NoteFailure(operation, status);
    return Finish(operation, status, /*may_have_arrived=*/false);
  }

  if (std::exchange(operation.withdrawn, true)) return;
  copies_.Release(operation);
  if (!operation.pulled) return;
  SendQueue& queue = peers_.Find(operation.peer)->session()->queue();
  queue.Forget(operation);
  queue.Add({wire::Control::Type::kWithdrawn, operation.number});
}

void Initiator::DetachAll() {
  // First, since cancelling another could complete one.
  while (AccessOperation* flush = flushes_.front()) Detach(*flush);
  pool_.ForEach([this](AccessOperation& operation) { Detach(operation); });
}

void Initiator::NoteRefusal(PeerId peer, const Status& status) {
  // To a flush, kTryAgain would say that none of what it covers had any effect.
  failures_.Add(
      peers_.Find(peer) != nullptr ? Resolve(peer) : kAnyPeer,
      status.code() == StatusCode::kTryAgain
          ? Status(StatusCode::kCancelled, "an operation was refused: " + status.message())
          : status,
      /*heard=*/false);
}

void Initiator::NoteUnheard(const Completion& completion) {
  if (completion.kind == Completion::Kind::kFlush)
    return NoteRefusal(completion.message.peer, completion.status);
  failures_.MarkUnheard(Resolve(completion.message.peer));
}

// The protocol

void Initiator::Start(Peer& peer, Time now) {
  OutgoingAccesses& accesses = *peer.link->accesses;
  Session& session = *peer.session();
  while (AccessOperation* operation = accesses.unstarted.front()) {
    const wire::Access& access = operation->header.access;
    if (operation->not_before > now || operation->fence > accesses.oldest() ||
        accesses.cost + CostOf(access) > kAccessWindow || !session.queue().HasRoom())
      break;
    accesses.unstarted.Remove(*operation);
    accesses.cost += CostOf(access);
    if (access.is_atomic()) operation->header.sequence = (accesses.next_atomic++).wire();
    session.queue().Add(*operation);
    accesses.started.emplace(operation->number, operation);
    if (operation->is_long_get()) {
      session.reassembler().Expect(wire::AnswerTo(operation->number), *operation, access.length,
                                   /*pulled=*/true);
    }
  }
}

std::optional<FrameFate> Initiator::OnPull(Peer& peer, const wire::Control& pull) {
  AccessOperation* put = FindStarted(*peer.link, pull.subject);
  if (put == nullptr) return std::nullopt;
  if (!put->header.announced || pull.amount != put->header.size || std::exchange(put->pulled, true))
    return FrameFate::kViolation;
  SendQueue& queue = peer.session()->queue();
  put->withdrawn ? queue.Add({wire::Control::Type::kWithdrawn, put->number})
                 : queue.AddPulled(*put, pull.amount);
  return FrameFate::kKept;
}

FrameFate Initiator::OnReply(Peer& peer, OperationNumber number, const wire::MessageFrame& frame) {
  const wire::MessageHeader& reply = frame.header;
  AccessOperation* operation = FindStarted(*peer.link, OperationNumber(reply.tag));
  // A long get can be revoked after all of it has arrived.
  if (operation == nullptr)
    return reply.access.verdict == Verdict::kRevoked ? FrameFate::kKept : FrameFate::kViolation;
  const wire::Access& asked = operation->header.access;
  const bool done = reply.access.verdict == Verdict::kDone;
  if (reply.size != (done && asked.reads() ? asked.length : 0) ||
      std::exchange(operation->answering, true))
    return FrameFate::kViolation;
  if (frame.is_fragment()) {
    peer.session()->reassembler().Expect(number, *operation, reply.size, /*pulled=*/false);
  } else {
    OnBytes(*operation, 0, frame.payload);
    Conclude(peer, *operation, reply.access.verdict);
  }
  return FrameFate::kKept;
}

void Initiator::OnBytes(AccessOperation& operation, uint64_t offset, wire::Bytes bytes) {
  if (operation.results.size() > 0) operation.results.CopyIn(offset, bytes);
}

void Initiator::OnComplete(AccessOperation& operation) {
  Conclude(*peers_.Find(operation.peer), operation, Verdict::kDone);
}

void Initiator::Conclude(Peer& peer, AccessOperation& operation, Verdict verdict) {
  peer.session()->queue().Forget(operation);
  if (operation.is_long_get())
    peer.session()->reassembler().Abandon(wire::AnswerTo(operation.number));
  peer.link->accesses->started.erase(operation.number);
  peer.link->accesses->cost -= CostOf(operation.header.access);
  if (verdict == Verdict::kClosing) peer.link->accesses->target_is_closing = true;
  const Status status = Explain(verdict, peer, operation.header);
  if (status.ok())
    ++counters_.accesses_made;
  else
    NoteFailure(operation, status);
  Finish(operation, status, /*may_have_arrived=*/status.ok() || verdict >= Verdict::kRevoked);
}

void Initiator::OnPeerEnded(Peer& peer) {
  if (peer.link->oldest_access() == UINT64_MAX) return;
  const Status started(peer.fate.code(),
                       peer.fate.message() + "; the operation may have taken effect");
  const Status unstarted(peer.fate.code(), peer.fate.message() + "; the operation was never sent");
  while (AccessOperation* operation = peer.link->accesses->all.front()) {
    const Status& status = operation->numbered ? started : unstarted;
    NoteFailure(*operation, status);
    Finish(*operation, status, operation->numbered);
  }
}

void Initiator::Redirect(Peer& alias, Peer& real) {
  if (!alias.link->accesses) return;
  OutgoingAccesses& from = *alias.link->accesses;
  OutgoingAccesses& into = AccessesOf(*real.link);
  for (AccessOperation* moved = from.all.front(); moved != nullptr; moved = from.all.After(*moved))
    moved->peer = real.id;
  MergeBySerial(from.all, into.all);
  MergeBySerial(from.unstarted, into.unstarted);
  into.fence = std::max(into.fence, from.fence);
}

// Endings

void Initiator::Finish(AccessOperation& operation, const Status& status, bool may_have_arrived) {
  const wire::MessageHeader& header = operation.header;
  operation.notify({.kind = KindOf(header.access),
                    .may_have_arrived = may_have_arrived,
                    .status = status,
                    .message = {.peer = operation.peer, .size = header.access.length},
                    .received = status.ok() ? operation.results.size() : 0,
                    .offset = header.access.offset,
                    .region = RegionKey{header.tag}});
  operation.results.Clear(copies_.blocks());
  copies_.Release(operation);
  pool_.Destroy(operation);
  FinishFlushes();
}

PeerId Initiator::Resolve(PeerId id) const {
  const Peer* peer = peers_.Find(id);
  return peer != nullptr ? peer->id : id;
}

void Initiator::NoteFailure(const AccessOperation& operation, const Status& status) {
  bool covered = false;
  for (AccessOperation* flush = flushes_.front(); flush != nullptr;
       flush = flushes_.After(*flush)) {
    if (operation.serial >= flush->fence ||
        (flush->peer != kAnyPeer && Resolve(flush->peer) != operation.peer))
      continue;
    covered = true;
    if (flush->failure.ok()) flush->failure = status;
  }
  if (!covered) failures_.Add(operation.peer, status, /*heard=*/operation.notify.sink != nullptr);
}

void Initiator::FinishFlushes() {
  for (AccessOperation* next = flushes_.front(); next != nullptr;) {
    AccessOperation& flush = *std::exchange(next, flushes_.After(*next));
    // An alias may since have turned out to name another peer.
    const Peer* peer = peers_.Find(flush.peer);
    const uint64_t oldest = flush.peer == kAnyPeer
                                ? (outstanding_.empty() ? UINT64_MAX : outstanding_.front()->serial)
                            : peer != nullptr && peer->link ? peer->link->oldest_access()
                                                            : UINT64_MAX;
    if (oldest < flush.fence) continue;
    flush.notify(
        {.kind = Completion::Kind::kFlush, .status = flush.failure, .message = {flush.peer}});
    pool_.Destroy(flush);
  }
}

}  // namespace holdfast
