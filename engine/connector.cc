#include "engine/connector.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <variant>

#include "absl/strings/str_cat.h"
#include "wire/frames.h"

namespace holdfast {
namespace {

using Reason = wire::Signal::Reason;
using Type = wire::Signal::Type;

// Stateless resets: 10,000 a second, in bursts of up to 100.
constexpr Duration kResetInterval = std::chrono::microseconds(100);
constexpr Duration kResetAllowance = 100 * kResetInterval;
// While newcomers are refused for want of room, strangers are checked on at most this often.
constexpr Duration kRollCallInterval = std::chrono::seconds(1);

constexpr const char* kRestarted = "has restarted: another endpoint answers at its address";

std::string Explain(const wire::Signal& signal) {
  switch (signal.reason) {
    case Reason::kOtherVersion:
      return absl::StrCat("speaks wire versions ", signal.oldest_version, " to ",
                          signal.newest_version, ", and this endpoint version ", wire::kVersion);
    case Reason::kOtherJob:
      return "belongs to another job: its job key differs";
    case Reason::kOtherIncarnation:
      return kRestarted;
    case Reason::kFull:
      return "has as many peers as it allows (Limits::peers)";
    case Reason::kClosed:
      return "has closed";
    case Reason::kUnknownSession:
      return "has ended the session: it removed this endpoint, or gave up on it";
    case Reason::kAborted:
      return "has ended the session without closing it";
    case Reason::kProtocolError:
      return "has ended the session, finding that this endpoint broke the protocol";
    default:
      return absl::StrCat("refuses, for reason ", static_cast<int>(signal.reason));
  }
}

StatusCode CodeOf(const wire::Signal& signal) {
  return signal.reason == Reason::kClosed ? StatusCode::kPeerClosed : StatusCode::kPeerLost;
}

}  // namespace

void Connector::OnSignal(const wire::Signal& signal, const Locator& from, Time now) {
  if (signal.type == Type::kHello || signal.type == Type::kConfirm) {
    return OnRequest(signal, from == Locator() ? signal.locator : from, now);
  }
  if (signal.type == Type::kReset) return OnReset(signal);

  // An answer to an attempt that has finished is a repeat, and is dropped without being counted.
  Peer* peer = parts_.peers.FindByDialNonce(signal.nonce);
  if (peer == nullptr) return;
  const std::optional<wire::Signal>& challenge = peer->link->dialer->challenge();
  if (signal.type == Type::kRefusal) {
    OnRefusal(*peer, signal);
  } else if (signal.type == Type::kChallenge && !challenge) {
    OnChallenge(*peer, signal, now);
  } else if (signal.type == Type::kWelcome && challenge && signal.cookie == challenge->cookie) {
    peer->link->liveness.OnHeard(now);
    OnWelcomed(*peer);
  }
}

// The listener's side

void Connector::OnRequest(const wire::Signal& request, const Locator& from, Time now) {
  if (from.kind() != parts_.self.transport.locator.kind()) {
    ++parts_.counters.malformed;
  } else if (const Reason objection = parts_.self.Objection(request); objection != Reason::kNone) {
    ++parts_.counters.stray;
    Refuse(request, from, objection);
  } else if (request.type == Type::kConfirm) {
    OnConfirm(request, from, now);
  } else {
    wire::Signal challenge = parts_.self.Reply(request, Type::kChallenge);
    challenge.cookie = parts_.cookies.For(request.from, request.nonce);
    parts_.outbox.Add(from, challenge);
  }
}

void Connector::OnConfirm(const wire::Signal& confirm, const Locator& from, Time now) {
  const Peer* known = parts_.peers.FindByIncarnation(confirm.from);
  const Link* link = known == nullptr ? nullptr : known->link.get();
  if (link != nullptr && link->session && link->accepted_nonce == confirm.nonce) {
    return parts_.outbox.Add(from, parts_.self.Reply(confirm, Type::kWelcome));
  }
  const bool dialing = link != nullptr && link->dialer;
  // An attempt of ours that has no cookie yet cannot have begun a session, and may never.
  const bool crossed = dialing && link->dialer->challenge();
  if (confirm.from == parts_.self.incarnation ||
      (crossed && parts_.self.incarnation < confirm.from)) {
    return;
  }
  if (confirm.cookie != parts_.cookies.For(confirm.from, confirm.nonce)) {
    return Refuse(confirm, from, Reason::kStaleCookie);
  }
  if (!listening_ && !dialing) return Refuse(confirm, from, Reason::kClosed);
  Peer* peer = PeerToAccept(confirm, from, now);
  if (peer == nullptr) return Refuse(confirm, from, Reason::kFull);

  peer->address.host = confirm.host;
  lifecycle_.BeginSession(
      *peer, SessionIds::From(confirm.nonce, confirm.cookie, SessionIds::Side::kListener),
      parts_.self.PathTo(from, confirm));
  peer->link->accepted_nonce = confirm.nonce;
  peer->link->liveness.OnHeard(now);
  parts_.outbox.Add(from, parts_.self.Reply(confirm, Type::kWelcome));
}

// The record that the new session belongs to: the peer's own, an alias of it, or a new one.
Peer* Connector::PeerToAccept(const wire::Signal& confirm, const Locator& from, Time now) {
  Peer* known = parts_.peers.FindByIncarnation(confirm.from);
  if (known != nullptr && known->session() != nullptr) {
    lifecycle_.End(*known, StatusCode::kPeerLost, "has ended the session, and begun another");
  }
  if (known != nullptr && known->fate.ok()) return known;

  if (Peer* alias = parts_.peers.AdoptAlias({confirm.from, from})) return alias;
  const CompletionSink* events = parts_.settings.peer_events.sink;
  if (events != nullptr && events->unread() >= parts_.settings.limits.operations) return nullptr;
  Peer* stranger = lifecycle_.Create({confirm.from, from});
  if (stranger == nullptr && now >= next_roll_call_) {
    next_roll_call_ = now + kRollCallInterval;
    lifecycle_.EnquireAfterStrangers();
  }
  return stranger;
}

void Connector::Refuse(const wire::Signal& request, const Locator& from, Reason reason) {
  parts_.outbox.Add(from, parts_.self.Reply(request, Type::kRefusal, reason));
}

// The dialer's side

void Connector::OnChallenge(Peer& peer, const wire::Signal& challenge, Time now) {
  if (peer.address.incarnation == 0) {
    Peer* known = parts_.peers.FindByIncarnation(challenge.from);
    if (known != nullptr && known->fate.ok()) return lifecycle_.Merge(peer, *known);
    parts_.peers.SetIncarnation(peer, challenge.from);
  }
  if (challenge.from != peer.address.incarnation) return;
  if (challenge.from == parts_.self.incarnation) return lifecycle_.BeginSessionWithSelf(peer);
  peer.address.host = challenge.host;
  peer.link->liveness.OnHeard(now);
  peer.link->dialer->OnChallenge(challenge);
  // Already now, since the listener's first packet may overtake its welcome.
  parts_.peers.SetSessionIds(
      peer, SessionIds::From(challenge.nonce, challenge.cookie, SessionIds::Side::kDialer));
  parts_.agenda.Now(peer);
}

void Connector::OnWelcomed(Peer& peer) {
  lifecycle_.BeginSession(
      peer, *peer.link->ids,
      parts_.self.PathTo(peer.address.locator, *peer.link->dialer->challenge()));
}

void Connector::OnRefusal(Peer& peer, const wire::Signal& refusal) {
  if (refusal.reason == Reason::kStaleCookie) return lifecycle_.Redial(peer);
  lifecycle_.End(peer, CodeOf(refusal), Explain(refusal));
}

// Resets

void Connector::OnReset(const wire::Signal& reset) {
  Peer* peer = parts_.peers.FindBySession(SessionIds::Reverse(wire::SessionId{reset.nonce}));
  if (peer == nullptr) return;
  if (reset.from != peer->address.incarnation) {
    lifecycle_.End(*peer, StatusCode::kPeerLost, kRestarted);
  } else if (peer->link->peer_is_closing) {
    lifecycle_.End(*peer, StatusCode::kPeerClosed, "has closed");
  } else {
    lifecycle_.End(*peer, CodeOf(reset), Explain(reset));
  }
}

void Connector::OnStrayPacket(const wire::Packet& packet, const Locator& from, Time now) {
  ++parts_.counters.stray;
  Locator sender = from;
  if (sender == Locator()) {
    wire::FrameReader frames(packet.frames);
    const std::optional<wire::Frame> first = frames.Next();
    if (const auto* ping = first ? std::get_if<wire::PingFrame>(&*first) : nullptr) {
      sender = ping->locator;
    }
  }
  if (sender.kind() != parts_.self.transport.locator.kind() ||
      resets_paid_until_ > now + kResetAllowance) {
    return;
  }
  resets_paid_until_ = std::max(resets_paid_until_, now) + kResetInterval;
  parts_.outbox.Add(sender, parts_.self.Reset(packet.header.session, Reason::kUnknownSession));
}

}  // namespace holdfast
