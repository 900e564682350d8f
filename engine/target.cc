#include "engine/target.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "onesided/atomics.h"

namespace holdfast {

namespace {

using Verb = wire::Access::Verb;
using wire::Verdict;

size_t WorkSize(const wire::Access& access) {
  return std::max(access.length, access.payload_size());
}

}  // namespace

FrameFate Target::OnRequest(Peer& peer, OperationNumber number, const wire::MessageFrame& frame) {
  if (!peer.link->services) peer.link->services = std::make_unique<IncomingAccesses>();
  IncomingAccesses& services = *peer.link->services;
  const wire::MessageHeader& header = frame.header;
  const wire::Access& access = header.access;
  // An answered request is held until the ack comes, while its initiator may already send another.
  if (services.cost + CostOf(access) > 2 * kAccessWindow) return FrameFate::kDeferred;

  Service& service = pool_.Create();
  service.peer = peer.id;
  service.request = number;
  service.asked = header;
  services.all.PushBack(service);
  services.cost += CostOf(access);
  if (access.is_atomic()) {
    using Turn = OutOfOrderQueue<Service>::Turn;
    const Turn turn = services.early_atomics.Offer(0, header.sequence, service);
    if (turn == Turn::kNever) return FrameFate::kViolation;
    if (turn == Turn::kNow) services.atomics.PushBack(service);
    while (Service* next = services.early_atomics.Pop(0)) services.atomics.PushBack(*next);
    service.work = blocks_.Take(WorkSize(access));
  } else {
    service.memory = Admit(service);
    if (service.memory != nullptr) exposed_.PushBack(service);
  }

  Session& session = *peer.session();
  if (frame.is_fragment() || (header.announced && service.verdict == Verdict::kDone)) {
    session.reassembler().Expect(number, service, header.size, /*pulled=*/header.announced);
    if (header.announced) session.queue().Add({wire::Control::Type::kPull, number, header.size});
  } else {
    OnBytes(service, 0, frame.payload);
    OnComplete(service);
  }
  return FrameFate::kKept;
}

std::byte* Target::Admit(Service& service) const {
  Regions::Grant grant{Verdict::kNoSuchKey};
  if (settings_.regions != nullptr)
    grant = settings_.regions->Admit(service.key(), service.asked.access);
  if (grant.verdict == Verdict::kDone && MustReport(service) && settings_.events.sink == nullptr)
    grant = {Verdict::kNoQueue};
  if (closing_) grant = {Verdict::kClosing};
  service.verdict = grant.verdict;
  return grant.memory;
}

void Target::OnBytes(Service& service, uint64_t offset, wire::Bytes bytes) {
  std::byte* to = service.work ? service.work.get() : service.memory;
  if (to != nullptr) std::copy(bytes.begin(), bytes.end(), to + offset);
}

void Target::OnWithdrawn(Service& service) {
  service.verdict = Verdict::kWithdrawn;
  OnComplete(service);
}

void Target::OnComplete(Service& service) {
  Peer& peer = *peers_.Find(service.peer);
  service.complete = true;
  if (service.asked.access.is_atomic()) return ApplyAtomics(peer);
  if (service.verdict == Verdict::kDone && Blocks(peer, service)) return;
  if (service.asked.access.reads() && service.verdict == Verdict::kDone) return Get(peer, service);
  Reply(peer, service);
}

bool Target::Blocks(Peer& peer, Service& service) const {
  const CompletionSink* queue = settings_.events.sink;
  List<Service, Blocked>::Remove(service);
  if (!MustReport(service) || queue == nullptr || queue->unread() < max_unread_) return false;
  peer.link->services->blocked.PushBack(service);
  return true;
}

void Target::Get(Peer& peer, Service& service) {
  const uint64_t length = service.asked.access.length;
  if (length <= wire::kMaxReply) {
    service.work = blocks_.Take(length);
    std::copy_n(service.memory, length, service.work.get());
    return Reply(peer, service);
  }
  service.header.access.verb = Verb::kReply;
  service.number = wire::AnswerTo(service.request);
  service.payload.Assign(SendBuffers(service.memory, length).parts(), blocks_);
  peer.session()->queue().AddPulled(service, length);
}

void Target::ApplyAtomics(Peer& peer) {
  const List<Service, Waiting>& atomics = peer.link->services->atomics;
  while (!atomics.empty() && atomics.front()->complete && !Blocks(peer, *atomics.front())) {
    Service& service = *atomics.front();
    std::byte* memory = Admit(service);
    if (service.verdict == Verdict::kDone)
      ApplyAtomic(service.asked.access, memory, service.work.get());
    Reply(peer, service);
  }
}

void Target::Reply(Peer& peer, Service& service) {
  const bool done = service.verdict == Verdict::kDone;
  const uint64_t size = done && service.asked.access.reads() ? service.asked.access.length : 0;
  if (done) Report(service);
  service.memory = nullptr;
  service.header = {.tag = service.request.value(),
                    .size = size,
                    .access = {.verb = Verb::kReply, .verdict = service.verdict}};
  service.payload.Assign(SendBuffers(service.work.get(), size).parts(), blocks_);
  List<Service, Waiting>::Remove(service);
  List<Service, Blocked>::Remove(service);
  peer.link->services->replies.PushBack(service);
}

void Target::SendReplies(Peer& peer) {
  const List<Service, Blocked>& blocked = peer.link->services->blocked;
  while (!blocked.empty() && settings_.events.sink->unread() < max_unread_)
    OnComplete(*blocked.front());
  List<Service, Waiting>& replies = peer.link->services->replies;
  SendQueue& queue = peer.session()->queue();
  while (!replies.empty() && queue.HasRoom()) queue.Add(*replies.PopFront());
}

void Target::OnDelivered(Service& service) { Destroy(service); }

void Target::Report(const Service& service) {
  ++counters_.accesses_served;
  if (!MustReport(service)) return;
  const wire::MessageHeader& asked = service.asked;
  Notify notify = settings_.events;
  notify(
      {.kind =
           asked.access.writes() ? Completion::Kind::kRemoteWrite : Completion::Kind::kRemoteRead,
       .message = {.peer = service.peer,
                   .immediate = asked.has_immediate ? std::optional(asked.immediate) : std::nullopt,
                   .size = asked.access.length},
       .offset = asked.access.offset,
       .region = service.key()});
}

void Target::Revoke(RegionKey key) {
  for (Service* next = exposed_.front(); next != nullptr;) {
    Service& service = *std::exchange(next, exposed_.After(*next));
    if (service.key() != key) continue;
    exposed_.Remove(service);
    StopReading(service);
    service.memory = nullptr;
    service.verdict = Verdict::kRevoked;
    if (!service.complete) continue;  // The rest of a put is discarded as it comes.
    Peer& peer = *peers_.Find(service.peer);
    peer.session()->queue().Forget(service);
    Reply(peer, service);
    agenda_.Now(peer);
  }
}

void Target::OnPeerEnded(Peer& peer) {
  if (!peer.link->services) return;
  while (Service* service = peer.link->services->all.front()) Destroy(*service);
}

// However a long get ends, the memory has been read, and its initiator may have all of it.
void Target::StopReading(Service& service) {
  if (service.memory != nullptr && service.numbered) Report(service);
}

void Target::Destroy(Service& service) {
  StopReading(service);
  peers_.Find(service.peer)->link->services->cost -= CostOf(service.asked.access);
  if (service.work) blocks_.Return(std::move(service.work), WorkSize(service.asked.access));
  pool_.Destroy(service);
}

}  // namespace holdfast
