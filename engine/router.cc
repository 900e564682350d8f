#include "engine/router.h"

#include <optional>

namespace holdfast {

namespace {

using Role = Incoming::Role;
using Type = wire::Control::Type;
using Verb = wire::Access::Verb;

FrameFate KeptIf(bool allowed) { return allowed ? FrameFate::kKept : FrameFate::kViolation; }

}  // namespace

FrameFate Router::OnMessage(OperationNumber number, const wire::MessageFrame& frame) {
  switch (frame.header.access.verb) {
    case Verb::kNone:
      return KeptIf(parts_.mailbox.OnMessage(peer_, number, frame));
    case Verb::kReply:
      return parts_.initiator.OnReply(peer_, number, frame);
    default:
      return parts_.target.OnRequest(peer_, number, frame);
  }
}

void Router::OnBytes(Incoming& message, uint64_t offset, wire::Bytes bytes) {
  switch (message.role) {
    case Role::kMessage:
      return Mailbox::OnBytes(static_cast<Arrival&>(message), offset, bytes);
    case Role::kRequest:
      return Target::OnBytes(static_cast<Service&>(message), offset, bytes);
    case Role::kReply:
      return Initiator::OnBytes(static_cast<AccessOperation&>(message), offset, bytes);
  }
}

void Router::OnComplete(Incoming& message) {
  switch (message.role) {
    case Role::kMessage:
      return parts_.mailbox.OnPayloadEnded(static_cast<Arrival&>(message),
                                           Arrival::Payload::kComplete);
    case Role::kRequest:
      return parts_.target.OnComplete(static_cast<Service&>(message));
    case Role::kReply:
      return parts_.initiator.OnComplete(static_cast<AccessOperation&>(message));
  }
}

FrameFate Router::OnControl(const wire::Control& control) {
  switch (control.type) {
    case Type::kWithdrawn:
      return OnWithdrawn(control.subject);
    case Type::kYield:
      return KeptIf(parts_.arrivals.OnYield(peer_, control.amount));
    case Type::kClose:
      peer_.link->peer_is_closing = true;
      return FrameFate::kDeferred;
    case Type::kPull:
      if (const std::optional<FrameFate> fate = Initiator::OnPull(peer_, control)) return *fate;
      [[fallthrough]];
    default:
      return peer_.link->outbound.OnControl(control, peer_.session()->queue());
  }
}

FrameFate Router::OnWithdrawn(OperationNumber number) {
  Incoming* message = peer_.session()->reassembler().Abandon(number);
  if (message == nullptr) return FrameFate::kKept;
  const Role role = message->role;
  if (role == Role::kMessage)
    parts_.mailbox.OnPayloadEnded(static_cast<Arrival&>(*message), Arrival::Payload::kWithdrawn);
  if (role == Role::kRequest) parts_.target.OnWithdrawn(static_cast<Service&>(*message));
  return KeptIf(role != Role::kReply);
}

void Router::FinishDelivered() {
  // A request needs nothing here: it ends with its answer.
  while (Outgoing* delivered = peer_.session()->queue().PopDelivered()) {
    const Verb verb = delivered->header.access.verb;
    if (verb == Verb::kNone)
      peer_.link->outbound.OnDelivered(static_cast<SendOperation&>(*delivered));
    if (verb == Verb::kReply) parts_.target.OnDelivered(static_cast<Service&>(*delivered));
  }
}

}  // namespace holdfast
