#include "connection/rendezvous.h"

#include "holdfast/message.h"

namespace holdfast {
namespace {

using Answer = Outgoing::Answer;
using State = Outgoing::State;
using Type = wire::Control::Type;

bool IsAnswerable(const Outgoing& message) {
  return message.header.rendezvous || message.header.wants_match;
}

// A message that is withdrawn after its clear to send is forgotten at once. So one that is still
// known as kWithdrawn awaits it.
bool AwaitsCts(const Outgoing& message) {
  return message.state == State::kAwaitingCts || message.state == State::kWithdrawn;
}

}  // namespace

void Rendezvous::Start(Outgoing& message) {
  queue_.Add(message);
  Track(message);
}

void Rendezvous::Track(Outgoing& message) {
  if (IsAnswerable(message)) answerable_.emplace(message.number, &message);
  if (message.header.rendezvous && message.header.size <= kMaxShortMessage) ++short_waiting_;
}

void Rendezvous::StopWaiting(const Outgoing& message) {
  if (message.header.size <= kMaxShortMessage) --short_waiting_;
}

Rendezvous::Outcome Rendezvous::OnControl(const wire::Control& control) {
  const auto found = answerable_.find(control.subject);
  if (found == answerable_.end()) {
    if (control.type != Type::kClearToSend) return {};
    if (ended_waiting_-- == 0) return {FrameFate::kViolation};
    if (control.amount > 0) SendWithdrawn(control.subject);
    return {};
  }
  Outgoing& message = *found->second;
  if (control.type == Type::kClearToSend) return OnClearToSend(message, control.amount);

  message.answer = control.type == Type::kMatched ? Answer::kMatched : Answer::kDeclined;
  if (message.answer == Answer::kMatched || !AwaitsCts(message))
    return {.finished = FinishIfSettled(message)};
  Release(message);
  return {.finished = &message};
}

Rendezvous::Outcome Rendezvous::OnClearToSend(Outgoing& message, uint64_t size) {
  // A receive may truncate a message, whereas a put is asked for whole.
  const bool fits =
      message.header.is_rma() ? size == message.header.size : size <= message.header.size;
  if (!AwaitsCts(message) || !fits) return {FrameFate::kViolation};
  StopWaiting(message);
  if (message.state == State::kAwaitingCts && size > 0) {
    queue_.AddPayload(message, size);
    return {};
  }
  queue_.Forget(message);
  if (message.state == State::kAwaitingCts) {
    message.state = State::kDelivered;
    return {.finished = FinishIfSettled(message)};
  }
  if (size > 0) SendWithdrawn(message.number);
  answerable_.erase(message.number);
  return {.finished = &message};
}

Outgoing* Rendezvous::PopFinished() {
  while (Outgoing* message = queue_.PopDelivered()) {
    message->state = State::kDelivered;
    if (FinishIfSettled(*message) != nullptr) return message;
  }
  return nullptr;
}

Outgoing* Rendezvous::FinishIfSettled(Outgoing& message) {
  if (message.state != State::kDelivered ||
      (message.header.wants_match && message.answer == Answer::kNone))
    return nullptr;
  if (IsAnswerable(message)) answerable_.erase(message.number);
  return &message;
}

bool Rendezvous::Withdraw(Outgoing& message) {
  if (!message.header.rendezvous) {
    queue_.TurnIntoRendezvous(message);
    Track(message);
  }
  const bool finishes = message.state == State::kSending;
  if (finishes) {
    Release(message);
    SendWithdrawn(message.number);
  }
  message.state = State::kWithdrawn;
  return finishes;
}

void Rendezvous::Release(Outgoing& message) {
  queue_.Forget(message);
  if (!IsAnswerable(message) || answerable_.erase(message.number) == 0 || !AwaitsCts(message))
    return;
  StopWaiting(message);
  ++ended_waiting_;
}

}  // namespace holdfast
