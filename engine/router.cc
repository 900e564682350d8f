#include "engine/router.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "onesided/rma_window.h"

namespace holdfast {
namespace {

using Role = Incoming::Role;
using Verb = wire::Rma::Verb;

}  // namespace

// The life of a connection

wire::Allowances Router::Allow(const Connection& connection) {
  return {.messages = kHeaderAllowance,
          .bytes = arrivals_.FirstCredit(connection),
          .free_payload = kMaxTinyMessage,
          .rma_window = kRmaWindow};
}

void Router::OnOpen(Connection& connection) {
  arrivals_.OnOpen(connection);
  ReportPeerEvent(Completion::Kind::kPeerArrived, connection);
}

void Router::OnClosed(Connection& connection, std::span<Incoming* const> incomplete,
                      std::span<const InlineMessage> undelivered) {
  // Only the sinks of messages go to the mailbox. The others are destroyed with their operations.
  std::vector<Incoming*> messages;
  std::ranges::copy_if(incomplete, std::back_inserter(messages),
                       [](const Incoming* sink) { return sink->role() == Role::kMessage; });

  const uint32_t abandoned = sender_.OnClosed(connection, undelivered);
  initiator_.OnClosed(connection);
  target_.OnClosed(connection);
  arrivals_.OnClosed(connection);
  mailbox_.OnClosed(connection, messages);
  ReportPeerEvent(Completion::Kind::kPeerLeft, connection, abandoned);
}

void Router::OnMerged(Connection& alias, Connection& real) {
  sender_.OnMerged(alias, real);
  mailbox_.OnMerged(alias, real);
  initiator_.OnMerged(alias, real);
}

void Router::OnRemoved(Connection& connection) {
  mailbox_.OnRemoved(connection);
  arrivals_.OnRemoved(connection);
  initiator_.OnRemoved(connection);
}

void Router::ReportPeerEvent(Completion::Kind kind, const Connection& connection,
                             uint32_t abandoned) const {
  Notify notify = peer_events_;
  notify({.kind = kind,
          .abandoned = abandoned,
          .status = connection.end_status(),
          .message = {connection.id()}});
}

// Receiving

Admission Router::OnMessage(Connection& connection, OperationNumber number,
                            const wire::MessageFrame& frame) {
  switch (frame.header.rma.verb) {
    case Verb::kNone:
      return mailbox_.OnMessage(connection, number, frame);
    case Verb::kReply:
      return initiator_.OnReply(connection, frame);
    default:
      return target_.OnRequest(connection, number, frame);
  }
}

void Router::OnComplete(Incoming& sink) {
  switch (sink.role()) {
    case Role::kMessage:
      return mailbox_.OnPayloadEnded(static_cast<Arrival&>(sink), Arrival::Payload::kComplete);
    case Role::kRmaRequest:
      return target_.OnComplete(static_cast<RmaTargetOperation&>(sink));
    case Role::kRmaReply:
      return initiator_.OnComplete(static_cast<RmaOperation&>(sink));
  }
}

FrameFate Router::OnWithdrawn(Incoming& sink) {
  if (sink.role() == Role::kRmaReply) return FrameFate::kViolation;
  if (sink.role() == Role::kMessage) {
    mailbox_.OnPayloadEnded(static_cast<Arrival&>(sink), Arrival::Payload::kWithdrawn);
  } else {
    target_.OnWithdrawn(static_cast<RmaTargetOperation&>(sink));
  }
  return FrameFate::kKept;
}

FrameFate Router::OnCredit(Connection& connection, const wire::Control& control) {
  if (control.type == wire::Control::Type::kYield)
    return arrivals_.OnYield(connection, control.amount) ? FrameFate::kKept : FrameFate::kViolation;
  sender_.OnCredit(connection, control);
  return FrameFate::kKept;
}

// Sending

void Router::OnWritable(Connection& connection, Time now) {
  target_.OnWritable(connection, now);
  if (connection.state() == Connection::State::kDraining) return;
  PostOrder::Oldest oldest;
  if (initiator_.Orders(connection)) {
    if (const RmaOperation* first = initiator_.Oldest(connection))
      oldest.one_sided = first->order.serial;
    oldest.any = std::min(oldest.one_sided, sender_.OldestSerial(connection));
    initiator_.OnWritable(connection, oldest);
  }
  sender_.OnWritable(connection, oldest, now);
}

// A request needs nothing here: it ends with its reply.
void Router::OnSendFinished(Connection& /*connection*/, Outgoing& message) {
  const Verb verb = message.header.rma.verb;
  if (verb == Verb::kNone) sender_.OnSendFinished(static_cast<SendOperation&>(message));
  if (verb == Verb::kReply) target_.OnSendFinished(static_cast<RmaTargetOperation&>(message));
}

ConnectionHandler::Demand Router::DemandOn(const Connection& connection) const {
  return {.sending = sender_.busy(connection) || initiator_.Oldest(connection) != nullptr,
          .receiving = mailbox_.Awaits(connection),
          .polling = target_.blocks(connection)};
}

bool Router::AnswersAtOnce(const Connection& connection) const {
  return target_.serves(connection) || initiator_.Orders(connection);
}

bool Router::HoldsMessagesFrom(const Connection& connection) const {
  return arrivals_.held_messages(connection) > 0;
}

}  // namespace holdfast
