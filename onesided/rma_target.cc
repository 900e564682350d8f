#include "onesided/rma_target.h"

#include <algorithm>
#include <utility>

#include "base/atomics.h"
#include "holdfast/buffers.h"
#include "onesided/rma_window.h"

namespace holdfast {
namespace {

using Verb = wire::Rma::Verb;
using wire::Verdict;

size_t WorkSize(const wire::Rma& rma) { return std::max(rma.length, rma.payload_size()); }

}  // namespace

void RmaTargetOperation::Write(uint64_t offset, wire::Bytes bytes) {
  std::byte* to = work ? work.get() : memory;
  if (to != nullptr) std::copy(bytes.begin(), bytes.end(), to + offset);
}

Admission RmaTarget::OnRequest(Connection& from, OperationNumber number,
                               const wire::MessageFrame& frame) {
  Source& source = sources_[from];
  const wire::MessageHeader& header = frame.header;
  const wire::Rma& rma = header.rma;
  // An answered request is held until the ack comes, while its initiator may already send another.
  if (source.cost + CostOf(rma) > 2 * kRmaWindow) return {FrameFate::kDeferred};

  Operation& operation = pool_.Create();
  operation.peer = from.id();
  operation.request_number = number;
  operation.request = header;
  source.all.PushBack(operation);
  source.cost += CostOf(rma);

  if (rma.is_atomic()) {
    using Turn = OutOfOrderQueue<Operation>::Turn;
    const Turn turn = source.early_atomics.Offer(0, header.sequence, operation);
    if (turn == Turn::kNever) return {FrameFate::kViolation};
    if (turn == Turn::kNow) source.atomics.PushBack(operation);
    while (Operation* next = source.early_atomics.Pop(0)) source.atomics.PushBack(*next);
    operation.work = blocks_.Take(WorkSize(rma));
  } else {
    operation.memory = Admit(operation);
    if (operation.memory != nullptr) exposed_.PushBack(operation);
  }

  if (frame.is_fragment()) return {.sink = &operation};
  if (header.rendezvous && operation.verdict == Verdict::kDone) {
    from.Pull(number, operation, header.size);
  } else {
    operation.Write(0, frame.payload);
    OnComplete(operation);
  }
  return {};
}

std::byte* RmaTarget::Admit(Operation& operation) const {
  Regions::Grant grant{Verdict::kNoSuchKey};
  if (settings_.regions != nullptr)
    grant = settings_.regions->Admit(operation.key(), operation.request.rma);
  if (grant.verdict == Verdict::kDone && MustReport(operation) && settings_.events.sink == nullptr)
    grant = {Verdict::kNoQueue};
  if (closing_) grant = {Verdict::kClosing};
  operation.verdict = grant.verdict;
  return grant.memory;
}

void RmaTarget::OnWithdrawn(Operation& operation) {
  operation.verdict = Verdict::kWithdrawn;
  OnComplete(operation);
}

void RmaTarget::OnComplete(Operation& operation) {
  operation.request_complete = true;
  if (operation.request.rma.is_atomic()) return ApplyAtomics(SourceOf(operation));
  if (operation.verdict != Verdict::kDone) return Reply(operation);
  if (BlockIfQueueIsFull(operation)) return;
  operation.request.rma.reads() ? Get(operation) : Reply(operation);
}

bool RmaTarget::BlockIfQueueIsFull(Operation& operation) {
  const CompletionSink* queue = settings_.events.sink;
  List<Operation, Blocked>::Remove(operation);
  if (!MustReport(operation) || queue == nullptr || queue->unread() < max_unread_) return false;
  SourceOf(operation).blocked.PushBack(operation);
  return true;
}

void RmaTarget::Get(Operation& operation) {
  const uint64_t length = operation.request.rma.length;
  if (length <= wire::kMaxReply) {
    operation.work = blocks_.Take(length);
    std::copy_n(operation.memory, length, operation.work.get());
    return Reply(operation);
  }
  operation.header.rma.verb = Verb::kReply;
  operation.number = wire::AnswerTo(operation.request_number);
  operation.payload.Assign(SendBuffers(operation.memory, length).parts(), blocks_);
  ConnectionOf(operation).SendPayload(operation, length);
}

void RmaTarget::ApplyAtomics(const Source& source) {
  while (Operation* operation = source.atomics.front()) {
    if (!operation->request_complete || BlockIfQueueIsFull(*operation)) return;
    std::byte* memory = Admit(*operation);
    if (const wire::Rma& rma = operation->request.rma; operation->verdict == Verdict::kDone)
      ApplyAtomic(rma.op, rma.type, {memory, rma.length}, operation->work.get());
    Reply(*operation);
  }
}

void RmaTarget::Reply(Operation& operation) {
  const bool done = operation.verdict == Verdict::kDone;
  const uint64_t size = done && operation.request.rma.reads() ? operation.request.rma.length : 0;
  if (done) Report(operation);
  operation.memory = nullptr;
  operation.header = {.tag = operation.request_number.value(),
                      .size = size,
                      .rma = {.verb = Verb::kReply, .verdict = operation.verdict}};
  operation.payload.Assign(SendBuffers(operation.work.get(), size).parts(), blocks_);
  List<Operation, Waiting>::Remove(operation);
  List<Operation, Blocked>::Remove(operation);
  SourceOf(operation).replies.PushBack(operation);
}

void RmaTarget::OnWritable(Connection& connection, Time now) {
  Source* source = sources_.Find(connection);
  if (source == nullptr) return;
  while (!source->blocked.empty() && settings_.events.sink->unread() < max_unread_)
    OnComplete(*source->blocked.front());
  while (!source->replies.empty() && connection.has_room())
    connection.Send(*source->replies.PopFront());
  if (source->queue_full.IsLong(!source->blocked.empty(), now))
    log_.OnQueueFull(connection.address(), now);
}

void RmaTarget::Report(const Operation& operation) {
  ++counters_.accesses_served;
  if (!MustReport(operation)) return;
  const wire::MessageHeader& request = operation.request;
  Notify notify = settings_.events;
  notify({.kind =
              request.rma.writes() ? Completion::Kind::kRemoteWrite : Completion::Kind::kRemoteRead,
          .message = {.peer = operation.peer,
                      .immediate =
                          request.has_immediate ? std::optional(request.immediate) : std::nullopt,
                      .size = request.rma.length},
          .offset = request.rma.offset,
          .region = operation.key()});
}

void RmaTarget::Revoke(RegionKey key) {
  for (Operation* next = exposed_.front(); next != nullptr;) {
    Operation& operation = *std::exchange(next, exposed_.After(*next));
    if (operation.key() != key) continue;
    exposed_.Remove(operation);
    StopReading(operation);
    operation.memory = nullptr;
    operation.verdict = Verdict::kRevoked;
    if (!operation.request_complete) continue;  // The rest of a put is discarded as it comes.
    Connection& connection = ConnectionOf(operation);
    connection.Release(operation);
    Reply(operation);
    connection.Wake();
  }
}

void RmaTarget::OnClosed(const Connection& connection) {
  if (const Source* source = sources_.Find(connection)) {
    while (Operation* operation = source->all.front()) Destroy(*operation);
  }
  sources_.Erase(connection);
}

// However a long get ends, the memory has been read, and its initiator may have all of it.
void RmaTarget::StopReading(const Operation& operation) {
  if (operation.memory != nullptr && operation.started()) Report(operation);
}

void RmaTarget::Destroy(Operation& operation) {
  StopReading(operation);
  SourceOf(operation).cost -= CostOf(operation.request.rma);
  if (operation.work) blocks_.Return(std::move(operation.work), WorkSize(operation.request.rma));
  pool_.Destroy(operation);
}

}  // namespace holdfast
