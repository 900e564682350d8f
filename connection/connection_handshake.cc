// How a Connection comes to be established, and the handshake packets that can end it.

#include <utility>

#include "absl/strings/str_cat.h"
#include "connection/connection.h"
#include "connection/connection_table.h"
#include "reliability/pairing.h"

namespace holdfast {
namespace {

using Packet = wire::HandshakePacket;
using Reason = Packet::Reason;

constexpr const char* kRestarted = "has restarted: another endpoint answers at its address";

std::string Explain(const Packet& packet) {
  switch (packet.reason) {
    case Reason::kOtherVersion:
      return absl::StrCat("speaks wire versions ", packet.oldest_version, " to ",
                          packet.newest_version, ", and this endpoint version ", wire::kVersion);
    case Reason::kOtherJob:
      return "belongs to another job: its job key differs";
    case Reason::kOtherIncarnation:
      return kRestarted;
    case Reason::kFull:
      return "has as many peers as it allows (Limits::peers)";
    case Reason::kClosed:
      return "has closed";
    case Reason::kUnknownConnection:
      return "has ended the connection: it removed this endpoint, or gave up on it";
    case Reason::kAborted:
      return "has ended the connection without closing it";
    case Reason::kProtocolError:
      return "has ended the connection, finding that this endpoint broke the protocol";
    default:
      return absl::StrCat("refuses, for reason ", static_cast<int>(packet.reason));
  }
}

}  // namespace

std::optional<wire::ConnectionId> Connection::incoming_id() const {
  return active_ && active_->ids ? std::optional(active_->ids->incoming) : std::nullopt;
}

std::optional<uint64_t> Connection::dial_nonce() const {
  return state_ == State::kDialing ? std::optional(active_->dialer->nonce()) : std::nullopt;
}

// The dialer's side

void Connection::Open() {
  if (state_ != State::kIdle) return;
  active_ = std::make_unique<Active>(peer_timeout_);
  is_self() ? Establish({}) : Redial();
}

void Connection::Redial() {
  table_.Update(*this, [&] {
    active_->ids.reset();
    active_->dialer = std::make_unique<Dialer>(self_);
    state_ = State::kDialing;
  });
  scheduler_.Now(*this);
}

void Connection::OnDialReply(const Packet& reply, const Route& from, Time now) {
  const std::optional<Packet>& challenge = active_->dialer->challenge();
  if (reply.type == Packet::Type::kRefusal) {
    // One of the peer's addresses may lead to another endpoint altogether.
    const bool by_another = address_.incarnation != 0 && reply.from != address_.incarnation;
    if (by_another && !active_->dialer->RuleOut(address_, from.remote)) return;
    reply.reason == Reason::kStaleCookie ? Redial() : AbortAsTold(reply);
  } else if (reply.type == Packet::Type::kChallenge && !challenge) {
    OnChallenge(reply, from.interface, now);
  } else if (reply.type == Packet::Type::kWelcome && challenge &&
             reply.cookie == challenge->cookie) {
    active_->liveness.OnHeard(now);
    OnWelcomed();
  }
}

void Connection::OnChallenge(const Packet& challenge, uint8_t interface, Time now) {
  const bool is_alias = address_.incarnation == 0;
  if (!is_alias && challenge.from != address_.incarnation) return;
  if (Connection* real = is_alias ? table_.FindByIncarnation(challenge.from) : nullptr;
      real != nullptr && real->end_status_.ok())
    return MergeInto(*real);
  if (challenge.from == self_.incarnation()) {
    table_.Update(*this, [&] { address_.incarnation = challenge.from; });
    return Establish({});
  }

  // The address that reached the peer is preferred to the one that it advertises. An alias has just
  // that one locator.
  Address address{challenge.from, challenge.locators, challenge.host, challenge.rank};
  const size_t known = NetworkLocators(address_.locators).size();
  if (is_alias ||
      (known == NetworkLocators(address.locators).size() && challenge.interface < known))
    address.locators[challenge.interface] = address_.locators[is_alias ? 0 : challenge.interface];
  table_.Update(*this, [&] {
    address_ = std::move(address);
    // The ids are needed already, since the listener's first packet may overtake its welcome.
    active_->ids =
        ConnectionIds::From(challenge.nonce, challenge.cookie, ConnectionIds::Side::kDialer);
  });
  active_->liveness.OnHeard(now);
  active_->dialer->OnChallenge(challenge, interface);
  scheduler_.Now(*this);
}

void Connection::OnWelcomed() {
  const Packet& challenge = *active_->dialer->challenge();
  Establish(
      {*active_->ids, active_->dialer->rail(), challenge.max_datagram, challenge.receive_buffer});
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
  table_.Update(*this, [&] {
    address_.incarnation = address.incarnation;
    address_.locators = address.locators;
  });
}

// The listener's side

void Connection::Accept(const Packet& confirm, Address address, uint8_t interface, Time now) {
  table_.Update(*this, [&] { address_ = std::move(address); });
  if (!active_) active_ = std::make_unique<Active>(peer_timeout_);
  Establish({ConnectionIds::From(confirm.nonce, confirm.cookie, ConnectionIds::Side::kListener),
             {interface, confirm.interface},
             confirm.max_datagram,
             confirm.receive_buffer});
  active_->accepted_nonce = confirm.nonce;
  active_->liveness.OnHeard(now);
}

bool Connection::has_accepted(const Packet& confirm) const {
  return is_established() && active_->accepted_nonce == confirm.nonce;
}

// Both sides

void Connection::Establish(const ChannelFactory::Terms& terms) {
  table_.Update(*this, [&] {
    if (is_self()) address_.locators = self_.address().locators;
    active_->channel = channels_.Make(address_, terms, *this);
    active_->rendezvous.emplace(queue());
    active_->ids = is_self() ? std::nullopt : std::optional(terms.ids);
    active_->dialer.reset();
    state_ = State::kOpen;
  });
  self_.VoidCookies(address_.incarnation);
  scheduler_.Now(*this);
  handler_.OnOpen(*this);
}

void Connection::OnReset(const Packet& reset) {
  if (reset.from == address_.incarnation)
    return close_has_begun() ? Abort(StatusCode::kPeerClosed, "has closed") : AbortAsTold(reset);
  // On a rail that never worked, it is from some other endpoint that has the same address.
  const auto rail = wire::RailId::FromByte(static_cast<uint8_t>(reset.cookie));
  if (is_established() && channel().EverWorked(rail)) Abort(StatusCode::kPeerLost, kRestarted);
}

void Connection::AbortAsTold(const Packet& refusal_or_reset) {
  Abort(
      refusal_or_reset.reason == Reason::kClosed ? StatusCode::kPeerClosed : StatusCode::kPeerLost,
      Explain(refusal_or_reset));
}

}  // namespace holdfast
