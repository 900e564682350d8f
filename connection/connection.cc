#include "connection/connection.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "connection/connection_table.h"

namespace holdfast {
namespace {

using Type = wire::Control::Type;

constexpr Duration kPollInterval = std::chrono::milliseconds(1);

}  // namespace

Connection::Connection(ConnectionTable& table, Address address, Patience patience, Handshaker& self,
                       ChannelFactory& channels, ConnectionScheduler& scheduler, EventLog& log,
                       ConnectionHandler& handler)
    : table_(table),
      self_(self),
      channels_(channels),
      scheduler_(scheduler),
      log_(log),
      handler_(handler),
      address_(std::move(address)),
      patience_(patience) {}

Connection::~Connection() = default;

// Messages

bool Connection::SendInline(const wire::MessageHeader& header, wire::Bytes payload,
                            absl::FunctionRef<Time()> now) {
  const Channel::Inlined inlined = channel().SendInline(header, payload);
  if (inlined == Channel::Inlined::kSent) OnAwaited();
  if (inlined == Channel::Inlined::kQueued && !active_->bursts.Join()) OnPosted(now());
  return inlined != Channel::Inlined::kNo;
}

void Connection::SendControl(const wire::Control& control) {
  QueueGrants();  // A recall is meant to cover them.
  queue().Add(control);
  scheduler_.Now(*this);
}

void Connection::Grant(uint64_t bytes, uint32_t headers) {
  active_->bytes_to_grant += bytes;
  active_->headers_to_grant += headers;
  is_self() ? scheduler_.Now(*this) : scheduler_.NextPoll(*this, scheduler_.last_poll());
}

void Connection::QueueGrants() {
  if (const uint64_t bytes = std::exchange(active_->bytes_to_grant, 0); bytes > 0)
    queue().Add({.type = Type::kGrantBytes, .amount = bytes});
  if (const uint64_t headers = std::exchange(active_->headers_to_grant, 0); headers > 0)
    queue().Add({.type = Type::kGrantHeaders, .amount = headers});
}

bool Connection::Withdraw(Outgoing& message) {
  scheduler_.Now(*this);
  channel().OnWithdrawn();
  return active_->rendezvous->Withdraw(message);
}

void Connection::Pull(OperationNumber number, Incoming& sink, uint64_t size) {
  SendControl({Type::kClearToSend, number, size});
  if (size > 0) Expect(number, sink, size);
}

void Connection::Expect(OperationNumber number, Incoming& sink, uint64_t size) {
  channel().payloads().Expect(number, PartialPayloads::Protocol::kRendezvous, sink, size);
}

bool Connection::waits_for_network() const {
  return !queue().idle() || silence() > EventLog::kLongWait / 2;
}

Admission Connection::OnMessage(OperationNumber number, const wire::MessageFrame& frame) {
  return handler_.OnMessage(*this, number, frame);
}

void Connection::OnComplete(Incoming& sink) { handler_.OnComplete(sink); }

FrameFate Connection::OnControl(const wire::Control& control) {
  switch (control.type) {
    case Type::kClearToSend:
    case Type::kMatched:
    case Type::kDeclined: {
      const auto [fate, finished] = active_->rendezvous->OnControl(control);
      if (finished != nullptr) handler_.OnSendFinished(*this, *finished);
      return fate;
    }
    case Type::kWithdrawn: {
      Incoming* sink = channel().payloads().Abandon(control.subject);
      return sink != nullptr ? handler_.OnWithdrawn(*sink) : FrameFate::kKept;
    }
    case Type::kClose:
      state_ = State::kDraining;
      return FrameFate::kDeferred;
    default:
      return handler_.OnCredit(*this, control);
  }
}

void Connection::OnPeerLocator(size_t place, const Locator& locator) {
  table_.Update(*this, [&] {
    address_.locators.resize(std::max(address_.locators.size(), place + 1));
    address_.locators[place] = locator;
  });
}

void Connection::ReportFinishedSends() {
  if (const uint32_t count = queue().TakeDeliveredInline(); count > 0)
    handler_.OnInlineDelivered(*this, count);
  while (Outgoing* message = active_->rendezvous->PopFinished())
    handler_.OnSendFinished(*this, *message);
}

// Calls from the engine

void Connection::OnPosted(Time now) {
  Open();
  Active& active = *active_;
  const bool may_hold = !is_established() || channel().gains_by_bursts();
  if (may_hold && active.bursts.OnPost(scheduler_.polls(), now)) return scheduler_.Soon(*this, now);
  active.defers_bookkeeping = true;
  scheduler_.Now(*this);
}

void Connection::Wake() {
  if (is_active()) scheduler_.Now(*this);
}

void Connection::OnAwaited() {
  if (state_ == State::kIdle) Open();
  if (active_->liveness.deadline() == kNever) scheduler_.Now(*this);
}

void Connection::CheckAlive() {
  Open();
  if (is_active() && !std::exchange(active_->checking_alive, true)) scheduler_.Now(*this);
}

void Connection::Watch() {
  watched_ = true;
  Open();
  Wake();
}

// Closing

void Connection::Close() {
  close_wanted_ = true;
  Wake();
}

Status Connection::AbandonClose(std::string_view what_happened) {
  if (!is_active()) return {};
  const bool undelivered = handler_.DemandOn(*this).sending;
  Abort(StatusCode::kTimedOut, what_happened,
        active_->linger_ends == kNever ? Reason::kAborted : Reason::kClosed);
  return undelivered ? end_status_ : Status();
}

void Connection::Abort(StatusCode code, std::string_view what_happened, Reason reset) {
  end_status_ = {code, absl::StrCat("peer ", Describe(address_), " ", std::string(what_happened))};
  if (const std::optional<wire::ConnectionId> id = incoming_id(); id && reset != Reason::kNone) {
    const wire::RailId rail = is_established() ? channel().primary_rail() : active_->dialer->rail();
    self_.SendReset({address_.locators[rail.to], rail.from}, *id, reset);
  }
  std::vector<Incoming*> incomplete;
  const std::vector<InlineMessage> undelivered = UndeliveredInline(SIZE_MAX);
  if (is_established()) {
    if (reset != Reason::kNone) channel().SendLastAck();
    ReportFinishedSends();
    incomplete = channel().payloads().AbandonAll();
    last_links_ = Links(scheduler_.last_poll());
    self_.cookies().Void(address_.incarnation, scheduler_.last_poll());
  }
  Deactivate(State::kClosed);
  handler_.OnClosed(*this, incomplete, undelivered);

  // An end that this program asked for is not logged.
  if ((code == StatusCode::kPeerLost || code == StatusCode::kPeerAbsent) &&
      reset != Reason::kAborted)
    log_.OnLost(end_status_);
}

void Connection::Deactivate(State final_state) {
  scheduler_.Forget(*this);
  table_.Update(*this, [&] {
    active_.reset();
    state_ = final_state;
  });
}

// The network

void Connection::Service(Time now) {
  active_->bursts.OnRelease(now);
  is_established() ? ServiceChannel(now) : ServiceHandshake(now);
  if (!is_active()) return;
  if (std::exchange(active_->defers_bookkeeping, false)) return scheduler_.NextPoll(*this, now);
  const ConnectionHandler::Demand demand = handler_.DemandOn(*this);
  CheckLiveness(demand, now);
  if (!is_active()) return;

  const Time next = is_established() ? channel().deadline() : active_->dialer->deadline();
  scheduler_.At(*this,
                std::max(now, std::min({next, active_->liveness.deadline(), active_->linger_ends,
                                        demand.polling ? now + kPollInterval : kNever})));
}

void Connection::ServiceHandshake(Time now) {
  if (close_wanted_ && !handler_.DemandOn(*this).sending)
    return Abort(StatusCode::kClosed, "was not reached before this endpoint closed",
                 Reason::kClosed);
  if (now >= active_->dialer->deadline()) active_->dialer->Try(address_, now);
}

void Connection::ServiceChannel(Time now) {
  if (close_wanted_ || state_ == State::kDraining) channel().HastenAcks();
  do {
    QueueGrants();
    ReportFinishedSends();
    if ((state_ == State::kDraining && !queue().carrying_payload()) || now >= active_->linger_ends)
      return Abort(StatusCode::kPeerClosed, "has closed", Reason::kClosed);

    handler_.OnWritable(*this, now);
    if (close_wanted_ && state_ == State::kOpen && queue().idle() && channel().payloads().empty() &&
        !handler_.DemandOn(*this).sending) {
      queue().Add({Type::kClose});
      state_ = State::kClosing;
      active_->linger_ends = now + kLinger;
    }
  } while (
      channel().Transmit(now, [&](const RailEvent& event) { log_.OnRail(address_, event, now); }));
}

bool Connection::OnPacket(const wire::Packet& packet, const Route& from, Time arrived, Time now) {
  const Channel::Received received = channel().Receive(packet, from, arrived, now);
  if (received == Channel::Received::kViolation) {
    Abort(StatusCode::kPeerLost, "broke the protocol", Reason::kProtocolError);
    return false;
  }
  if (received != Channel::Received::kOlder) OnHeard(now);
  if (received == Channel::Received::kRoutine && state_ == State::kOpen && !close_wanted_ &&
      !handler_.AnswersAtOnce(*this))
    return true;
  ScheduleAnswer(received == Channel::Received::kUrgent || packet.header.prompt, now);
  return true;
}

bool Connection::OnRun(const wire::FragmentRun& run, const Route& from, Time arrived, Time now) {
  if (!channel().ReceiveRun(run, from, arrived, now)) return false;
  OnHeard(now);
  ScheduleAnswer(run.front().header.prompt, now);
  return true;
}

void Connection::ScheduleAnswer(bool prompt, Time now) {
  const bool urgent = prompt || queue().backlog() > 0 || handler_.AnswersAtOnce(*this);
  urgent ? scheduler_.Now(*this) : scheduler_.NextPoll(*this, now);
}

void Connection::OnCorruptDatagram(const Route& from, Time now) {
  if (is_established()) channel().OnCorruptDatagram(from, now);
}

void Connection::OnHop(const Route& to, wire::Bytes router) {
  if (is_established()) channel().OnHop(to, router);
}

std::vector<LinkStatistics> Connection::Links(Time now) const {
  std::vector<LinkStatistics> links = is_established() ? channel().Links(now) : last_links_;
  for (LinkStatistics& link : links) {
    link.peer = id();
    if (!is_established()) link.counters.awaited = 0;
    if (end_status_.code() == StatusCode::kPeerClosed) link.stalled_since = kNever;
  }
  return links;
}

}  // namespace holdfast
