#include "messaging/sender.h"

#include "absl/strings/str_cat.h"
#include "base/random.h"
#include "operations/buffer_size.h"
#include "operations/operation_limit.h"

namespace holdfast {
namespace {

using State = Outgoing::State;
using Type = wire::Control::Type;

wire::MessageHeader HeaderFor(uint64_t size, const SendOptions& options) {
  return {.tag = options.tag,
          .size = size,
          .immediate = options.immediate.value_or(0),
          .context = options.context,
          .has_immediate = options.immediate.has_value(),
          .wants_match = options.level == CompletionLevel::kMatched};
}

}  // namespace

// From the program

Result<OperationId> Sender::Post(const Connection& to, SendBuffers buffers,
                                 const SendOptions& options, Notify notify, PostOrder order,
                                 absl::FunctionRef<void(OperationId)> on_posted) {
  const Result<uint64_t> size = CheckedSize(buffers);
  if (!size.ok()) return size.status();
  const bool at_limit = pool_.size() + inline_sends_ >= max_sends_;
  const bool is_short = *size <= kMaxShortMessage;
  const bool can_copy = !at_limit && (to.is_self() ? is_short : copies_.HasRoom(*size));
  if (options.copy && !is_short) return copies_.Refusal(*size);
  if (at_limit && !notify.blocks_caller()) return AtOperationLimit("sends are outstanding");
  if (options.copy && !can_copy && !notify.blocks_caller()) return copies_.Refusal(*size);

  Destination& destination = destinations_[to];
  SendOperation& send = pool_.Create();
  send.peer = to.id();
  send.order = order;
  send.header = HeaderFor(*size, options);
  send.payload.Assign(buffers.parts(), copies_.blocks());
  destination.queued.PushBack(send);
  ++destination.live;

  const bool buffered = options.level == CompletionLevel::kBuffered && can_copy;
  send.awaited = !buffered && !send.header.wants_match;
  if (!buffered) send.notify = notify;
  const OperationId id = IdOf(send);
  if (to.is_self() && send.awaited) own_.push_back(id);
  const MessageInfo info = send.Info();

  on_posted(id);
  const bool copies = buffered || (options.copy && can_copy);
  if (SendOperation* left = copies ? Find(id) : nullptr;
      left != nullptr && !left->copy && left->needs_payload()) {
    if (!to.is_self() || !copies_.MakeOutsideLimit(*left)) copies_.Make(*left);
  }
  if (buffered) notify({.kind = Completion::Kind::kSend, .message = info});
  return id;
}

// Their acks are in no hurry, so inline sends leave half of each limit to the others.
bool Sender::PostInline(Connection& to, SendBuffers buffers, const SendOptions& options,
                        Notify notify, absl::FunctionRef<Time()> now) {
  const wire::Bytes payload = buffers.parts().front();
  Destination* destination = destinations_.Find(to);
  if (options.level != CompletionLevel::kBuffered || buffers.parts().size() > 1 ||
      (payload.data() == nullptr && !payload.empty()) || destination == nullptr ||
      to.state() != Connection::State::kOpen || !destination->queued.empty() ||
      !destination->credit || !destination->credit->Covers(payload.size()) || !to.has_room() ||
      2 * (pool_.size() + inline_sends_ + 1) > max_sends_ || !copies_.HasRoomForInline())
    return false;
  wire::MessageHeader header = HeaderFor(payload.size(), options);
  header.sequence = destination->sequences.Peek(header.context);
  if (!to.SendInline(header, payload, now)) return false;

  destination->sequences.Take(header.context);
  destination->credit->Spend(header.size);
  ++destination->live;
  ++destination->inlined;
  ++inline_sends_;
  copies_.AddInline();
  if (notify.sink != nullptr)
    notify({.kind = Completion::Kind::kSend, .message = InfoOf(to.id(), header)});
  return true;
}

void Sender::ReleaseInline(Destination& destination, size_t count) {
  destination.live -= count;
  destination.inlined -= count;
  inline_sends_ -= count;
  copies_.ReleaseInline(count);
}

void Sender::CompleteOwn() {
  for (const OperationId id : own_) {
    SendOperation* send = Find(id);
    if (send != nullptr && send->state != State::kWithdrawn &&
        (send->copy || copies_.MakeOutsideLimit(*send))) {
      Report(*send, {});
      ConnectionOf(*send).Wake();  // It may have held a fence.
    }
  }
  own_.clear();
}

bool Sender::Cancel(OperationId id) {
  SendOperation* send = Find(id);
  if (send == nullptr || send->started() || send->promised()) return false;
  ConnectionOf(*send).Wake();
  Finish(*send, {StatusCode::kCancelled, "the send was cancelled"});
  return true;
}

void Sender::AddSuspensions(OperationId id, int count) {
  SendOperation* send = Find(id);
  if (send == nullptr) return;
  send->order.suspensions += count;
  if (Connection* connection = connections_.Find(send->peer)) connection->Wake();
}

void Sender::Detach(OperationId id) {
  if (SendOperation* send = Find(id)) Detach(*send, Buffers::kStillThere);
}

void Sender::DetachAll() {
  pool_.ForEach([this](SendOperation& send) { Detach(send, Buffers::kMayBeGone); });
}

void Sender::Detach(SendOperation& send, Buffers buffers) {
  send.notify = {};
  if (send.copy || !send.needs_payload()) return;
  // The peer's credit bounds the copies of eager payloads.
  if (buffers == Buffers::kStillThere && send.started() &&
      (!send.header.rendezvous || copies_.HasRoom(send.header.size)))
    return copies_.Make(send);

  losses_.OnSendGivenUp(
      send.Info(),
      "its request was destroyed, or its endpoint ended without Close(), before it completed");
  Connection& connection = ConnectionOf(send);
  connection.Wake();
  if (!send.started()) return Destroy(send);
  copies_.Release(send);
  --destinations_[connection].live;
  if (connection.Withdraw(send)) Destroy(send);
}

Status Sender::BrokenPromises() const {
  if (broken_promises_ == 0) return {};
  return {first_broken_promise_.code(),
          absl::StrCat(
              "abandoned ", broken_promises_, " buffered message",
              broken_promises_ == 1 ? ": " : "s; the first: ", first_broken_promise_.message())};
}

// From a connection

SendCredit& Sender::CreditOf(Destination& destination, const Connection& connection) {
  return destination.credit ? *destination.credit
                            : destination.credit.emplace(connection.peer_allows());
}

void Sender::OnWritable(Connection& connection, const PostOrder::Oldest& oldest, Time now) {
  Destination* destination = destinations_.Find(connection);
  if (destination == nullptr) return;
  SendCredit& credit = CreditOf(*destination, connection);
  while (SendOperation* send = destination->queued.front()) {
    if (!credit.has_header() || !connection.has_room() || !send->order.MayStart(oldest)) break;
    destination->queued.Remove(*send);
    destination->started.PushBack(*send);
    send->header.sequence = destination->sequences.Take(send->header.context);
    send->header.rendezvous = !credit.Spend(send->header.size);
    connection.Send(*send);
  }

  const bool may_be_held = !destination->queued.empty() || connection.any_short_message_waiting();
  const char* limit = may_be_held ? HeldBackBy(connection) : nullptr;
  if (destination->held_back.IsLong(limit != nullptr && !connection.waits_for_network(), now))
    log_.OnHeldBack(connection.address(), limit, now);
}

void Sender::OnSendFinished(SendOperation& send) {
  if (send.state == State::kWithdrawn) return Destroy(send);
  if (send.answer != Outgoing::Answer::kDeclined) return Finish(send, {});
  Finish(send, {StatusCode::kCancelled,
                "the peer closed, released the context or gave up its claim, without receiving the "
                "message"});
}

void Sender::OnInlineDelivered(const Connection& connection, uint32_t count) {
  ReleaseInline(destinations_[connection], count);
  counters_.messages_sent += count;
}

void Sender::OnCredit(Connection& connection, const wire::Control& control) {
  SendCredit& credit = CreditOf(destinations_[connection], connection);
  if (control.type == Type::kGrantBytes) credit.AddBytes(control.amount);
  if (control.type == Type::kGrantHeaders) credit.AddHeaders(control.amount);
  if (control.type == Type::kRecall)
    connection.SendControl({.type = Type::kYield, .amount = credit.YieldBytes()});
}

uint32_t Sender::OnClosed(const Connection& connection,
                          std::span<const InlineMessage> undelivered) {
  Destination* destination = destinations_.Find(connection);
  if (destination == nullptr) return 0;
  const uint64_t broken_before = broken_promises_;
  const auto failure = [&](const char* outcome) {
    const Status& ended = connection.end_status();
    return Status(ended.code(), absl::StrCat(ended.message(), "; the message ", outcome));
  };
  const auto fail = [&](const List<SendOperation, SendOperation>& sends, const Status& status) {
    while (SendOperation* send = sends.front())
      send->state == State::kWithdrawn ? Destroy(*send) : Finish(*send, status);
  };
  const Status in_doubt = failure("may have arrived");
  for (const InlineMessage& message : undelivered)
    OnFailed(InfoOf(connection.id(), message.header), in_doubt, /*promised=*/true);
  ReleaseInline(*destination, undelivered.size());
  fail(destination->started, in_doubt);
  fail(destination->queued, failure("was never sent"));
  destinations_.Erase(connection);
  return static_cast<uint32_t>(broken_promises_ - broken_before);
}

void Sender::OnMerged(const Connection& alias, const Connection& real) {
  while (SendOperation* send = destinations_[alias].queued.PopFront()) {
    send->peer = real.id();
    destinations_[real].queued.PushBack(*send);
    ++destinations_[real].live;
  }
  destinations_.Erase(alias);
}

bool Sender::busy(const Connection& connection) const {
  const Destination* destination = destinations_.Find(connection);
  return destination != nullptr && destination->live > 0;
}

uint64_t Sender::OldestSerial(const Connection& connection) const {
  const Destination* destination = destinations_.Find(connection);
  if (destination == nullptr) return UINT64_MAX;
  if (destination->inlined > 0) return 0;
  const SendOperation* send = destination->started.front();
  // The receiver may be waiting for what is behind the fence, before it posts its receives.
  while (send != nullptr && send->promised() && send->state == State::kAwaitingCts)
    send = destination->started.After(*send);
  if (send == nullptr) send = destination->queued.front();
  return send != nullptr ? send->order.serial : UINT64_MAX;
}

std::optional<Sender::Outstanding> Sender::Oldest(const Connection& connection) const {
  const Destination* destination = destinations_.Find(connection);
  if (destination == nullptr) return std::nullopt;
  const SendOperation* send = destination->started.front();
  const std::vector<InlineMessage> inlined = connection.UndeliveredInline(1);
  if (!inlined.empty() && (send == nullptr || inlined.front().number < send->number)) {
    const uint64_t unique = Mix(inlined.front().number.value(), SlotOf(connection));
    return Outstanding{IdOfInline(unique), inlined.front().header};
  }
  if (send == nullptr) send = destination->queued.front();
  if (send == nullptr) return std::nullopt;
  return Outstanding{IdOf(*send), send->header, send->state == State::kWithdrawn};
}

const char* Sender::HeldBackBy(const Connection& connection) const {
  const Destination* destination = destinations_.Find(connection);
  if (destination == nullptr || connection.is_self()) return nullptr;
  if (destination->credit && !destination->credit->has_header() && !destination->queued.empty())
    return "unexpected_messages";
  return connection.any_short_message_waiting() ? "unexpected_bytes" : nullptr;
}

// Endings

void Sender::Report(SendOperation& send, const Status& status) {
  if (send.notify.sink == nullptr) return;
  send.notify({.kind = Completion::Kind::kSend,
               .may_have_arrived = send.started(),
               .status = status,
               .message = send.Info()});
}

void Sender::OnFailed(const MessageInfo& message, const Status& status, bool promised) {
  if (promised && broken_promises_++ == 0) first_broken_promise_ = status;
  losses_.OnSendGivenUp(message, status.message());
}

void Sender::Finish(SendOperation& send, const Status& status) {
  if (status.ok()) {
    ++counters_.messages_sent;
  } else if (send.promised() || closing_) {
    OnFailed(send.Info(), status, send.promised());
  }
  Report(send, status);
  Destroy(send);
}

void Sender::Destroy(SendOperation& send) {
  if (send.state != State::kWithdrawn) --destinations_[ConnectionOf(send)].live;
  copies_.Release(send);
  pool_.Destroy(send);
}

}  // namespace holdfast
