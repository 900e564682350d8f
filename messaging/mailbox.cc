#include "messaging/mailbox.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "messaging/message_info.h"
#include "operations/buffer_size.h"
#include "operations/operation_limit.h"

namespace holdfast {
namespace {

using Place = Arrival::Place;
using Payload = Arrival::Payload;

constexpr size_t kSparePartListBytes = size_t{1} << 20;

}  // namespace

Mailbox::Mailbox(const Limits& limits, const ConnectionTable& connections, Arrivals& arrivals,
                 Counters& counters, LossLog& losses)
    : max_receives_(limits.operations),
      connections_(connections),
      arrivals_(arrivals),
      counters_(counters),
      losses_(losses),
      part_lists_(kSparePartListBytes) {}

// Receives

Result<OperationId> Mailbox::Post(const Selector& selector, std::optional<ReceiveBuffers> buffers,
                                  Notify notify) {
  const Result<ReceiveOperation*> receive = Create(buffers, notify);
  if (!receive.ok()) return receive.status();
  const OperationId id = IdOf(**receive);
  (*receive)->selector = selector;
  Seek(**receive);
  return id;
}

Result<OperationId> Mailbox::Post(MessageId claimed, ReceiveBuffers buffers, Notify notify) {
  Arrival* arrival = arrivals_.Find(claimed);
  if (arrival == nullptr || arrival->place != Place::kClaimed) {
    return Invalid("no such claim: it was received or never made");
  }
  const Result<ReceiveOperation*> receive = Create(buffers, notify);
  if (!receive.ok()) return receive.status();
  const OperationId id = IdOf(**receive);
  Match(*arrival, **receive);
  return id;
}

Result<OperationId> Mailbox::PostMany(const Selector& selector, std::span<std::byte> buffer,
                                      size_t min_free, Notify notify) {
  const Result<ReceiveOperation*> created = Create(buffer, notify);
  if (!created.ok()) return created.status();
  ReceiveOperation& whole = **created;
  const OperationId id = IdOf(whole);
  whole.selector = selector;
  whole.stays = true;
  whole.free = buffer;
  whole.min_free = std::max<size_t>(min_free, 1);
  Seek(whole);
  return id;
}

Result<ReceiveOperation*> Mailbox::Create(const std::optional<ReceiveBuffers>& buffers,
                                          Notify notify) {
  if (buffers) {
    if (const Result<uint64_t> size = CheckedSize(*buffers); !size.ok()) return size.status();
  }
  if (receives_.size() >= max_receives_ && !notify.blocks_caller())
    return AtOperationLimit("receives are outstanding");
  ReceiveOperation& receive = receives_.Create();
  receive.notify = notify;
  receive.claim = !buffers;
  if (buffers) receive.buffers.Assign(buffers->parts(), part_lists_);
  return &receive;
}

OperationId Mailbox::IdOf(const ReceiveOperation& receive) {
  return OperationId{Pool<ReceiveOperation>::HandleOf(receive) | kReceiveBit};
}

ReceiveOperation* Mailbox::Find(OperationId id) const {
  return receives_.Find(static_cast<uint64_t>(id) ^ kReceiveBit);
}

void Mailbox::Seek(ReceiveOperation& receive) {
  while (Matcher::Unexpected* message = matcher_.FindMessage(receive.selector)) {
    matcher_.Remove(*message);
    if (!receive.stays) return Match(static_cast<Arrival&>(*message), receive);
    if (!MatchSlice(static_cast<Arrival&>(*message), receive)) return;
  }
  const Connection* source = connections_.Find(receive.selector.source);
  if (source != nullptr && !source->end_status().ok()) return Fail(receive, source->end_status());
  matcher_.Post(receive);
  SetPosted(receive, true);
}

void Mailbox::Unpost(ReceiveOperation& receive) {
  matcher_.Remove(receive);
  SetPosted(receive, false);
}

void Mailbox::SetPosted(ReceiveOperation& receive, bool posted) {
  receive.posted = posted;
  if (const Connection* source = connections_.Find(receive.selector.source))
    sources_[*source].posted_receives += posted ? 1 : -1;
}

std::optional<MessageInfo> Mailbox::Probe(const Selector& selector, bool claim) {
  auto* arrival = static_cast<Arrival*>(matcher_.FindMessage(selector));
  if (arrival == nullptr) return std::nullopt;
  if (!claim) return arrival->Info();
  matcher_.Remove(*arrival);
  return Claim(*arrival);
}

bool Mailbox::Cancel(OperationId id) {
  ReceiveOperation* receive = Find(id);
  if (receive == nullptr || !receive->posted) return false;
  Unpost(*receive);
  Fail(*receive, {StatusCode::kCancelled, "the receive was cancelled"});
  return true;
}

void Mailbox::Detach(OperationId id) {
  ReceiveOperation* receive = Find(id);
  if (receive == nullptr) return;
  if (Arrival* arrival = receive->arrival) {
    losses_.OnArrivalGivenUp(arrival->Info(),
                             "the receive that matched it ended before all of it came");
    arrival->receive = nullptr;
    arrival->place = Place::kDiscarded;
  } else if (receive->posted) {
    Unpost(*receive);
  }
  receive->notify = {};
  receive->spent = true;
  if (receive->slices == 0) Finish(*receive, {});
}

void Mailbox::DetachAll() {
  // First, since the end of a slice can report its whole.
  receives_.ForEach([](ReceiveOperation& receive) { receive.notify = {}; });
  receives_.ForEach([this](const ReceiveOperation& receive) { Detach(IdOf(receive)); });
}

void Mailbox::DiscardClaim(MessageId claimed) {
  Arrival* arrival = arrivals_.Find(claimed);
  if (arrival == nullptr || arrival->place != Place::kClaimed) return;
  losses_.OnArrivalGivenUp(arrival->Info(), "the request that claimed it was destroyed");
  Discard(*arrival);
}

void Mailbox::Finish(ReceiveOperation& receive, Completion&& completion) {
  completion.kind = receive.claim ? Completion::Kind::kClaim : Completion::Kind::kReceive;
  ReceiveOperation* whole = receive.whole;
  const bool last = whole != nullptr && --whole->slices == 0 && whole->spent;
  completion.more = whole != nullptr && !(last && whole->failure.ok());
  completion.offset = receive.offset;
  if (observer_ && !receive.claim && completion.status.ok() && completion.message.peer != kAnyPeer)
    observer_(completion, receive.buffers);
  receive.notify(std::move(completion));
  receive.buffers.Clear(part_lists_);
  receives_.Destroy(receive);
  if (!last) return;
  if (whole->failure.ok()) whole->notify = {};
  Fail(*whole, whole->failure);
}

void Mailbox::Fail(ReceiveOperation& unmatched, const Status& status) {
  if (unmatched.slices > 0) {
    unmatched.spent = true;
    unmatched.failure = status;
    return;
  }
  const Selector& selector = unmatched.selector;
  Finish(unmatched,
         {.status = status, .message = {selector.source, selector.context, selector.tag}});
}

// Messages

Admission Mailbox::OnMessage(Connection& from, OperationNumber number,
                             const wire::MessageFrame& frame) {
  const wire::MessageHeader& header = frame.header;
  Source& source = sources_[from];
  if (ReceiveOperation* receive = WaitingFor(from, source, frame)) {
    if (!arrivals_.Pass(from, header.size)) return {FrameFate::kViolation};
    source.early.Pass(header.context);
    matcher_.Remove(*receive);
    if (receive->selector.source != kAnyPeer) --source.posted_receives;
    receive->buffers.CopyIn(0, frame.payload);
    ++counters_.messages_received;
    Finish(*receive, {.message = InfoOf(from.id(), header), .received = header.size});
    return {};
  }

  Arrival* arrival = arrivals_.Create(from, number, header);
  if (arrival == nullptr) return {FrameFate::kViolation};

  using Turn = OutOfOrderQueue<Arrival>::Turn;
  OutOfOrderQueue<Arrival>& early = source.early;
  const Turn turn = early.Offer(header.context, header.sequence, *arrival);
  if (turn == Turn::kNever) {
    arrivals_.Destroy(*arrival);
    return {FrameFate::kViolation};
  }
  if (turn == Turn::kLater) ++counters_.messages_out_of_order;
  // This can destroy a rendezvous, but not a message whose payload is still arriving.
  if (turn == Turn::kNow) Admit(*arrival);

  if (!header.rendezvous && arrival->place != Place::kReceiving) arrivals_.Store(*arrival);
  if (!header.rendezvous && !frame.is_fragment()) {
    arrival->Write(0, frame.payload);
    OnPayloadEnded(*arrival, Payload::kComplete);
  }
  while (Arrival* next = early.Pop(header.context)) Admit(*next);
  return {.sink = frame.is_fragment() ? arrival : nullptr};
}

ReceiveOperation* Mailbox::WaitingFor(const Connection& from, Source& source,
                                      const wire::MessageFrame& frame) {
  const wire::MessageHeader& header = frame.header;
  if (header.rendezvous || header.wants_match || frame.is_fragment() ||
      !source.early.IsNext(header.context, header.sequence))
    return nullptr;
  auto* receive =
      static_cast<ReceiveOperation*>(matcher_.FindReceive({from.id(), header.tag, header.context}));
  const bool plain = receive != nullptr && !receive->stays && !receive->claim &&
                     header.size <= receive->buffers.size();
  return plain ? receive : nullptr;
}

void Mailbox::OnPayloadEnded(Arrival& arrival, Payload how) {
  arrival.payload = how;
  FinishIfReady(arrival);
}

// The message's turn has come.
void Mailbox::Admit(Arrival& arrival) {
  if (closed_) return Discard(arrival);
  auto* receive = static_cast<ReceiveOperation*>(matcher_.TakeReceive(arrival.envelope));
  const bool waits = receive == nullptr || receive->claim;
  if (receive != nullptr && receive->stays) {
    MatchSlice(arrival, *receive);
  } else if (receive != nullptr) {
    SetPosted(*receive, false);
    Match(arrival, *receive);
  } else {
    ++counters_.messages_unexpected;
    arrival.place = Place::kUnexpected;
    matcher_.Keep(arrival);
  }
  if (waits && arrival.payload == Payload::kAtSender && arrival.size <= kMaxShortMessage) {
    arrivals_.FetchWhenPossible(arrival);
  }
}

MessageInfo Mailbox::Claim(Arrival& arrival) {
  arrivals_.OnMatched(arrival);
  arrival.place = Place::kClaimed;
  MessageInfo info = arrival.Info();
  info.claim = Arrivals::IdOf(arrival);
  return info;
}

void Mailbox::Match(Arrival& arrival, ReceiveOperation& receive) {
  if (receive.claim) return Finish(receive, {.message = Claim(arrival)});
  arrivals_.OnMatched(arrival);
  arrival.place = Place::kReceiving;
  arrival.receive = &receive;
  receive.arrival = &arrival;
  if (arrival.payload == Payload::kAtSender) {
    arrivals_.Pull(arrival, std::min(arrival.size, receive.buffers.size()));
  }
  FinishIfReady(arrival);
}

bool Mailbox::MatchSlice(Arrival& arrival, ReceiveOperation& whole) {
  // Slices are not held to the limit on receives: that on messages bounds them.
  ReceiveOperation& slice = receives_.Create();
  const std::span<std::byte> part =
      whole.free.first(std::min<uint64_t>(arrival.size, whole.free.size()));
  slice.notify = whole.notify;
  slice.buffers.Assign({&part, 1}, part_lists_);
  slice.whole = &whole;
  slice.offset = whole.buffers.size() - whole.free.size();
  ++whole.slices;
  whole.free = whole.free.subspan(part.size());
  const bool room = whole.free.size() >= whole.min_free;
  if (!room && whole.posted) Unpost(whole);
  whole.spent = !room;
  if (Source* source = SourceOf(arrival)) source->slices.PushBack(IdOf(slice));
  Match(arrival, slice);
  return room;
}

Mailbox::Source* Mailbox::SourceOf(const Arrival& arrival) {
  const Connection* from = connections_.Find(arrival.envelope.source);
  return from != nullptr ? sources_.Find(*from) : nullptr;
}

void Mailbox::FinishIfReady(Arrival& arrival) {
  if (arrival.payload == Payload::kArriving) return;
  const bool slice = arrival.place == Place::kReceiving && arrival.receive->whole != nullptr;
  Source* source = slice ? SourceOf(arrival) : nullptr;
  source != nullptr ? FinishSlices(*source) : Conclude(arrival);
}

// A program that fills one buffer after another expects to hear the last of each before the next.
void Mailbox::FinishSlices(Source& source) {
  while (!source.slices.empty()) {
    const ReceiveOperation* slice = Find(source.slices.front());
    if (slice != nullptr && slice->arrival->payload == Payload::kArriving) return;
    source.slices.DropFront();
    if (slice != nullptr) Conclude(*slice->arrival);
  }
}

void Mailbox::Conclude(Arrival& arrival) {
  if (arrival.place == Place::kReceiving) {
    ReceiveOperation& receive = *arrival.receive;
    uint64_t received = 0;
    if (arrival.payload == Payload::kComplete) {
      received = std::min(arrival.size, receive.buffers.size());
      if (arrival.block) receive.buffers.CopyIn(0, {arrival.block.get(), received});
      ++counters_.messages_received;
    }
    Finish(receive, {.status = Outcome(arrival), .message = arrival.Info(), .received = received});
  } else if (arrival.place != Place::kDiscarded) {
    return;
  }
  arrivals_.Destroy(arrival);
}

Status Mailbox::Outcome(const Arrival& arrival) const {
  if (arrival.payload == Payload::kWithdrawn) {
    return {StatusCode::kCancelled, "the sender gave the message up before all of it was sent"};
  }
  if (arrival.payload == Payload::kLost) {
    const Connection* from = connections_.Find(arrival.envelope.source);
    return from != nullptr ? from->end_status()
                           : Status(StatusCode::kPeerLost, "the sender was removed");
  }
  const uint64_t room = arrival.receive->buffers.size();
  if (arrival.size <= room) return {};
  return {StatusCode::kTruncated,
          absl::StrCat("a message of ", arrival.size, " bytes met a buffer of ", room)};
}

void Mailbox::Discard(Arrival& arrival) {
  if (arrival.place == Place::kUnexpected) matcher_.Remove(arrival);
  arrivals_.OnDeclined(arrival);
  arrival.place = Place::kDiscarded;
  FinishIfReady(arrival);
}

// Many at once. These are rare, and scan.

void Mailbox::ReleaseContext(Context context) {
  FailUnmatched([&](const Selector& selector) { return selector.context == context; },
                {StatusCode::kCancelled, "the context was released"});
  DiscardUnexpected([&](const Envelope& envelope) { return envelope.context == context; });
}

void Mailbox::Close(const Status& status) {
  closed_ = true;
  FailUnmatched([](const Selector&) { return true; }, status);
  arrivals_.ForEach([this](Arrival& arrival) {
    if (arrival.place == Place::kUnexpected || arrival.place == Place::kClaimed) Discard(arrival);
  });
}

void Mailbox::OnClosed(const Connection& connection, std::span<Incoming* const> incomplete) {
  for (Incoming* sink : incomplete) OnPayloadEnded(static_cast<Arrival&>(*sink), Payload::kLost);
  if (Source* source = sources_.Find(connection)) {
    // These wait for an earlier message that will now never arrive.
    source->early.Drain([this](Arrival& arrival) {
      if (!closed_)
        losses_.OnArrivalGivenUp(arrival.Info(), "its sender ended before an earlier one arrived");
      Discard(arrival);
    });
  }
  if (Awaits(connection))
    FailUnmatched([&](const Selector& selector) { return selector.source == connection.id(); },
                  connection.end_status());
  sources_.Erase(connection);
}

void Mailbox::OnRemoved(const Connection& connection) {
  if (arrivals_.held_messages(connection) > 0)
    DiscardUnexpected([&](const Envelope& envelope) { return envelope.source == connection.id(); });
}

void Mailbox::OnMerged(const Connection& alias, const Connection& real) {
  if (Awaits(alias)) {
    // All are posted again, so that each keeps its place among the others.
    const std::vector<ReceiveOperation*> receives = Unmatched([](const Selector&) { return true; });
    for (ReceiveOperation* receive : receives) Unpost(*receive);
    for (ReceiveOperation* receive : receives) {
      if (receive->selector.source == alias.id()) receive->selector.source = real.id();
      Seek(*receive);
    }
  }
  sources_.Erase(alias);
}

std::vector<ReceiveOperation*> Mailbox::Unmatched(
    absl::FunctionRef<bool(const Selector&)> which) const {
  std::vector<ReceiveOperation*> found;
  receives_.ForEach([&](ReceiveOperation& receive) {
    if (receive.posted && which(receive.selector)) found.push_back(&receive);
  });
  std::sort(found.begin(), found.end(), [](auto* a, auto* b) { return a->order < b->order; });
  return found;
}

void Mailbox::FailUnmatched(absl::FunctionRef<bool(const Selector&)> which, const Status& status) {
  for (ReceiveOperation* receive : Unmatched(which)) {
    Unpost(*receive);
    Fail(*receive, status);
  }
}

void Mailbox::DiscardUnexpected(absl::FunctionRef<bool(const Envelope&)> which) {
  arrivals_.ForEach([&](Arrival& arrival) {
    if (arrival.place == Place::kUnexpected && which(arrival.envelope)) Discard(arrival);
  });
}

}  // namespace holdfast
