// How a Connection comes to be established, and the refusals and resets that can end it.

#include <utility>

#include "connection/connection.h"
#include "connection/connection_table.h"
#include "connection/refusals.h"

namespace holdfast {
namespace {

using Packet = wire::HandshakePacket;

}  // namespace

std::optional<wire::ConnectionId> Connection::incoming_id() const {
  if (has_been_challenged()) return active_->dialer->incoming_id();
  return active_ ? active_->incoming_id : std::nullopt;
}

std::optional<uint64_t> Connection::dial_nonce() const {
  return state_ == State::kDialing ? std::optional(active_->dialer->nonce()) : std::nullopt;
}

wire::Allowances Connection::Allow() {
  wire::Allowances allowances = handler_.Allow(*this);
  allowances.operation_window = kOperationWindow;
  return allowances;
}

// The dialer's side

void Connection::Open() {
  if (state_ != State::kIdle) return;
  active_ = std::make_unique<Active>(patience_.timeout);
  is_self() ? EstablishWithSelf() : Redial();
}

void Connection::Redial() {
  auto dialer = std::make_unique<Dialer>(self_, address_);
  table_.Update(*this, [&] {
    active_->dialer = std::move(dialer);
    state_ = State::kDialing;
  });
  scheduler_.Now(*this);
}

bool Connection::OnDialReply(const Packet& reply, const wire::Verified& datagram, const Route& from,
                             Time now) {
  if (reply.type == Packet::Type::kRefusal) {
    OnRefusal(reply, from, now);
    return true;
  }
  const wire::RailId rail = reply.rail;
  if (!reply.has_proof() || !active_->dialer->IsGenuine(datagram) ||
      (address_.incarnation != 0 && reply.from != address_.incarnation) ||
      rail.from >= self_.interfaces().size() || rail.to >= address_.locators.size() ||
      self_.interfaces()[rail.from].locator.kind() != address_.locators[rail.to].kind())
    return false;
  if (!has_been_challenged() || reply.type == Packet::Type::kWelcome)
    active_->dialer->OnAnswerAt(from.source_port);
  reply.type == Packet::Type::kChallenge ? OnChallenge(reply, now) : OnWelcome(reply, now);
  return true;
}

void Connection::OnRefusal(const Packet& refusal, const Route& from, Time now) {
  // One of the peer's addresses may lead to another endpoint altogether.
  if (address_.incarnation != 0 &&
      (refusal.reason == Reason::kOtherIncarnation || refusal.reason == Reason::kOtherVersion)) {
    active_->errors.Add(from, SendErrors::kAnotherEndpoint);
    if (refusal.reason == Reason::kOtherIncarnation && !HeedsHint(from.remote, now)) return;
    const Dialer::RuledOut ruled_out = active_->dialer->RuleOut(address_, from.remote);
    if (ruled_out == Dialer::RuledOut::kNotYet || (ruled_out == Dialer::RuledOut::kWhereLikely &&
                                                   !ConfirmsAbsence(/*on_every_rail=*/true, now)))
      return;
  }
  refusal.reason == Reason::kStaleCookie ? Redial() : AbortAsTold(refusal.reason, Explain(refusal));
}

void Connection::OnChallenge(const Packet& challenge, Time now) {
  scheduler_.Now(*this);
  if (has_been_challenged()) return active_->dialer->OnLaterChallenge(challenge);
  if (Connection* real =
          address_.incarnation == 0 ? table_.FindByIncarnation(challenge.from) : nullptr;
      real != nullptr && real->end_status_.ok())
    return MergeInto(*real);

  table_.Update(*this, [&] {
    address_.incarnation = challenge.from;
    address_.host = challenge.host;
    address_.rank = challenge.rank;
  });
  if (is_self()) return EstablishWithSelf();
  const wire::Allowances allowances = Allow();
  table_.Update(*this, [&] { active_->dialer->OnFirstChallenge(challenge, allowances); });
  active_->liveness.OnHeard(now);
}

void Connection::OnWelcome(const Packet& welcome, Time now) {
  std::optional<Agreement> agreement = active_->dialer->OnWelcome(welcome);
  if (!agreement) return;
  // The address that reached the peer is preferred to the one that it advertises.
  std::vector<Locator>& locators = agreement->peer.locators;
  locators[welcome.interface] = address_.locators[welcome.rail.to];
  table_.Update(*this, [&] { address_.locators = locators; });
  active_->liveness.OnHeard(now);
  Establish(*std::move(agreement));
}

void Connection::MergeInto(Connection& real) {
  real.Open();
  handler_.OnMerged(*this, real);
  real.added_ = true;
  real.watched_ = real.watched_ || watched_;
  real.Wake();
  merged_into_ = real.id();
  Deactivate(State::kMerged);
}

void Connection::Identify(const Address& address) {
  table_.Update(*this, [&] { address_ = address; });
  // The attempt so far had neither the token nor the locators.
  if (state_ == State::kDialing) is_self() ? EstablishWithSelf() : Redial();
}

// The listener's side

void Connection::Accept(Address address, Agreement agreement, std::vector<std::byte> welcome,
                        Time now) {
  table_.Update(*this, [&] { address_ = std::move(address); });
  if (!active_) active_ = std::make_unique<Active>(patience_.timeout);
  active_->welcome = std::move(welcome);
  active_->liveness.OnHeard(now);
  Establish(std::move(agreement));
}

// Both sides

void Connection::EstablishWithSelf() {
  table_.Update(*this, [&] { address_ = self_.address(); });
  Establish({.peer = {.allowances = Allow()}});
}

void Connection::Establish(Agreement agreement) {
  Active& active = *active_;
  table_.Update(*this, [&] {
    active.channel = channels_.Make(address_, agreement, *this);
    active.rendezvous.emplace(queue());
    if (!is_self()) active.incoming_id = agreement.incoming_id;
    active.dialer.reset();
    state_ = State::kOpen;
  });
  active.peer_allows = agreement.peer.allowances;
  active.peer_reset_key = agreement.peer.reset_key;
  active.ciphers = std::move(agreement.ciphers);
  queue().LimitWindow(active.peer_allows.operation_window);
  self_.cookies().Void(address_.incarnation, scheduler_.last_poll());
  scheduler_.Now(*this);
  handler_.OnOpen(*this);
}

bool Connection::OnReset(const wire::Reset& reset, const Route& from, Time now) {
  // Before the welcome there is no key to check it with. The next confirm will be refused.
  if (!is_established()) return true;
  if (reset.signature == reset.SignatureUnder(active_->peer_reset_key)) {
    const Reason reason = close_has_begun() ? Reason::kClosed : reset.reason;
    AbortAsTold(reason, Explain(reason));
    return true;
  }
  // An endpoint that has taken the peer's place cannot sign for it. On a rail that never worked,
  // that is merely some other endpoint with the same address.
  if (!channel().EverWorked(reset.rail)) return false;
  active_->errors.Add(from, SendErrors::kAnotherEndpoint);
  if (HeedsHint(from.remote, now) && ConfirmsAbsence(/*on_every_rail=*/true, now))
    AbortAsTold(Reason::kOtherIncarnation, Explain(Reason::kOtherIncarnation));
  return false;
}

void Connection::AbortAsTold(Reason reason, std::string_view explanation) {
  Abort(reason == Reason::kClosed ? StatusCode::kPeerClosed : StatusCode::kPeerLost, explanation);
}

}  // namespace holdfast
