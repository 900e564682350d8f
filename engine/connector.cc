#include "engine/connector.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <variant>

#include "absl/strings/str_cat.h"
#include "engine/dialing.h"
#include "reliability/pairing.h"
#include "wire/frames.h"

namespace holdfast {
namespace {

using Reason = wire::Signal::Reason;
using Type = wire::Signal::Type;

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

void Connector::OnSignal(const wire::Signal& signal, const Route& route, Time now) {
  const Route from{route.remote == Locator() ? signal.locators[signal.port] : route.remote,
                   route.port};
  if (from.remote.kind() != parts_.self.ports[from.port].locator.kind()) {
    ++parts_.counters.malformed;
    return;
  }
  if (signal.type == Type::kHello || signal.type == Type::kConfirm)
    return OnRequest(signal, from, now);
  if (signal.type == Type::kReset) return OnReset(signal);

  // An answer to an attempt that has finished is a repeat, and is dropped without being counted.
  Peer* peer = parts_.peers.FindByDialNonce(signal.nonce);
  if (peer == nullptr) return;
  const std::optional<wire::Signal>& challenge = peer->link->dialer->challenge();
  if (signal.type == Type::kRefusal) {
    OnRefusal(*peer, signal, from);
  } else if (signal.type == Type::kChallenge && !challenge) {
    OnChallenge(*peer, signal, from.port, now);
  } else if (signal.type == Type::kWelcome && challenge && signal.cookie == challenge->cookie) {
    peer->link->liveness.OnHeard(now);
    OnWelcomed(*peer);
  }
}

// The listener's side

void Connector::OnRequest(const wire::Signal& request, const Route& from, Time now) {
  if (const Reason objection = parts_.self.Objection(request); objection != Reason::kNone) {
    ++parts_.counters.stray;
    Refuse(request, from, objection);
  } else if (request.type == Type::kConfirm) {
    OnConfirm(request, from, now);
  } else {
    wire::Signal challenge = parts_.self.Reply(request, Type::kChallenge);
    challenge.cookie = parts_.cookies.For(request.from, request.nonce);
    parts_.outboxes.Add(from, challenge);
  }
}

void Connector::OnConfirm(const wire::Signal& confirm, const Route& from, Time now) {
  const Peer* known = parts_.peers.FindByIncarnation(confirm.from);
  const Link* link = known == nullptr ? nullptr : known->link.get();
  if (link != nullptr && link->session && link->accepted_nonce == confirm.nonce) {
    return parts_.outboxes.Add(from, parts_.self.Reply(confirm, Type::kWelcome));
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
  // Where it came from is surer than where it says it is, which may be a guess or behind NAT.
  Address address{confirm.from, confirm.locators, confirm.host};
  if (!confirm.detour) address.locators[confirm.port] = from.remote;
  Peer* peer = PeerToAccept(address, now);
  if (peer == nullptr) return Refuse(confirm, from, Reason::kFull);
  peer->address.host = confirm.host;
  peer->address.rank = confirm.rank;
  parts_.peers.SetLocators(*peer, address.locators);
  lifecycle_.BeginSession(
      *peer, SessionIds::From(confirm.nonce, confirm.cookie, SessionIds::Side::kListener), confirm,
      {from.port, confirm.port});
  peer->link->accepted_nonce = confirm.nonce;
  peer->link->liveness.OnHeard(now);
  parts_.outboxes.Add(from, parts_.self.Reply(confirm, Type::kWelcome));
}

// The record that the new session belongs to: the peer's own, an alias of it, or a new one.
Peer* Connector::PeerToAccept(const Address& address, Time now) {
  Peer* known = parts_.peers.FindByIncarnation(address.incarnation);
  if (known != nullptr && known->session() != nullptr) {
    lifecycle_.End(*known, StatusCode::kPeerLost, "has ended the session, and begun another");
  }
  if (known != nullptr && known->fate.ok()) return known;

  if (Peer* alias = parts_.peers.AdoptAlias(address)) return alias;
  const CompletionSink* events = parts_.settings.peer_events.sink;
  if (events != nullptr && events->unread() >= parts_.settings.limits.operations) return nullptr;
  Peer* stranger = lifecycle_.Create(address);
  if (stranger == nullptr && roll_calls_.Allow(now)) lifecycle_.EnquireAfterStrangers();
  return stranger;
}

void Connector::Refuse(const wire::Signal& request, const Route& from, Reason reason) {
  parts_.outboxes.Add(from, parts_.self.Reply(request, Type::kRefusal, reason));
}

// The dialer's side

void Connector::OnChallenge(Peer& peer, const wire::Signal& challenge, uint8_t port, Time now) {
  // Where we reached it is surer than where it says it is. An alias has just that one locator.
  std::vector<Locator> locators = challenge.locators;
  const size_t known = InterfacesOf(peer.address.locators).size();
  if (peer.address.incarnation == 0 ||
      (known == InterfacesOf(locators).size() && challenge.port < known)) {
    locators[challenge.port] =
        peer.address.locators[peer.address.incarnation == 0 ? 0 : challenge.port];
  }
  if (peer.address.incarnation == 0) {
    Peer* real = parts_.peers.FindByIncarnation(challenge.from);
    if (real != nullptr && real->fate.ok()) return lifecycle_.Merge(peer, *real);
    parts_.peers.SetIncarnation(peer, challenge.from);
  }
  if (challenge.from != peer.address.incarnation) return;
  if (challenge.from == parts_.self.incarnation) return lifecycle_.BeginSessionWithSelf(peer);
  peer.address.host = challenge.host;
  peer.address.rank = challenge.rank;
  parts_.peers.SetLocators(peer, std::move(locators));
  peer.link->liveness.OnHeard(now);
  peer.link->dialer->OnChallenge(challenge, port);
  // Already now, since the listener's first packet may overtake its welcome.
  parts_.peers.SetSessionIds(
      peer, SessionIds::From(challenge.nonce, challenge.cookie, SessionIds::Side::kDialer));
  parts_.agenda.Now(peer);
}

void Connector::OnWelcomed(Peer& peer) {
  lifecycle_.BeginSession(peer, *peer.link->ids, *peer.link->dialer->challenge(),
                          peer.link->dialer->rail());
}

void Connector::OnRefusal(Peer& peer, const wire::Signal& refusal, const Route& from) {
  // One of its addresses may lead to another endpoint altogether.
  const bool by_another = peer.address.incarnation != 0 && refusal.from != peer.address.incarnation;
  if (by_another && !RefuseDial(peer, parts_.self, from.remote)) return;
  if (refusal.reason == Reason::kStaleCookie) return lifecycle_.Redial(peer);
  lifecycle_.End(peer, CodeOf(refusal), Explain(refusal));
}

// Resets

void Connector::OnReset(const wire::Signal& reset) {
  Peer* peer = parts_.peers.FindBySession(SessionIds::Reverse(wire::SessionId{reset.nonce}));
  if (peer == nullptr) return;
  if (reset.from != peer->address.incarnation) {
    // On a rail that never worked, it is some other endpoint that has the same address.
    const auto rail = wire::RailId::FromByte(static_cast<uint8_t>(reset.cookie));
    if (peer->session() == nullptr || !peer->session()->rails().EverWorked(rail)) return;
    lifecycle_.End(*peer, StatusCode::kPeerLost, kRestarted);
  } else if (peer->link->peer_is_closing || peer->link->farewell_ends != kNever) {
    lifecycle_.End(*peer, StatusCode::kPeerClosed, "has closed");
  } else {
    lifecycle_.End(*peer, CodeOf(reset), Explain(reset));
  }
}

void Connector::OnStrayPacket(const wire::Packet& packet, const Route& from, Time now) {
  ++parts_.counters.stray;
  Locator sender = from.remote;
  if (sender == Locator()) {
    wire::FrameReader frames(packet.frames);
    const std::optional<wire::Frame> first = frames.Next();
    if (const auto* ping = first ? std::get_if<wire::PingFrame>(&*first) : nullptr) {
      sender = ping->locator;
    }
  }
  if (sender.kind() != parts_.self.ports[from.port].locator.kind() || !resets_.Allow(now)) return;
  wire::Signal reset = parts_.self.Reset(packet.header.session, Reason::kUnknownSession);
  reset.cookie = packet.header.rail.ToByte();
  parts_.outboxes.Add({sender, from.port}, reset);
}

}  // namespace holdfast
