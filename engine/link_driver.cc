#include "engine/link_driver.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace holdfast {
namespace {

using Reason = wire::Signal::Reason;
using Type = wire::Control::Type;

// How long a close is repeated for. Our data has all been acked by then; this is for the peer's.
constexpr Duration kFarewell = std::chrono::seconds(2);

// Hands what one peer's session delivers to the part that it is for.
class Router final : public Recipient {
 public:
  Router(EngineParts& parts, Peer& peer) : parts_(parts), peer_(peer) {}

  bool OnMessage(OperationNumber number, const wire::MessageFrame& frame) override {
    return parts_.mailbox.OnMessage(peer_, number, frame);
  }
  void OnBytes(Incoming& message, uint64_t offset, wire::Bytes bytes) override {
    Mailbox::OnBytes(static_cast<Arrival&>(message), offset, bytes);
  }
  void OnComplete(Incoming& message) override {
    parts_.mailbox.OnPayloadEnded(static_cast<Arrival&>(message), Arrival::Payload::kComplete);
  }

  FrameFate OnControl(const wire::Control& control) override {
    switch (control.type) {
      case Type::kWithdrawn:
        if (Incoming* message = peer_.session()->reassembler().Abandon(control.subject)) {
          parts_.mailbox.OnPayloadEnded(static_cast<Arrival&>(*message),
                                        Arrival::Payload::kWithdrawn);
        }
        return FrameFate::kKept;
      case Type::kYield:
        return parts_.arrivals.OnYield(peer_, control.amount) ? FrameFate::kKept
                                                              : FrameFate::kViolation;
      case Type::kClose:
        peer_.link->peer_is_closing = true;
        return FrameFate::kDeferred;
      default:
        return peer_.link->outbound.OnControl(control, peer_.session()->queue());
    }
  }

 private:
  EngineParts& parts_;
  Peer& peer_;
};

}  // namespace

void LinkDriver::OnPacket(Peer& peer, const wire::Packet& packet, Time arrived, Time now) {
  peer.link->liveness.OnHeard(now);
  peer.link->enquiring = false;
  parts_.agenda.Now(peer);
  Router router(parts_, peer);
  if (peer.session()->Receive(packet, arrived, now, router)) return;
  ++parts_.counters.malformed;
  lifecycle_.End(peer, StatusCode::kPeerLost, "broke the protocol", Reason::kProtocolError);
}

void LinkDriver::OnSendError(const Locator& to, int error, Time now) {
  ++parts_.counters.refused;
  last_error_to_ = to;
  last_error_ = error;
  Peer* peer = parts_.peers.FindByLocator(to);
  // An alias that nobody has answered may simply not have started yet.
  if (error != ECONNREFUSED || peer == nullptr || !peer->link || peer->address.incarnation == 0) {
    return;
  }
  if (peer->link->peer_is_closing || peer->link->farewell_ends != kNever) {
    lifecycle_.End(*peer, StatusCode::kPeerClosed, "has closed");
  } else if (peer->link->liveness.OnRefused(now)) {
    lifecycle_.End(*peer,
                   peer->session() != nullptr ? StatusCode::kPeerLost : StatusCode::kPeerAbsent,
                   "is gone: nothing listens at its port any more");
  }
}

void LinkDriver::Service(Peer& peer, Time now) {
  Link& link = *peer.link;
  if (!(link.session ? Converse(peer, now) : Dial(peer, now)) || !CheckLiveness(peer, now)) return;
  const Time next = link.session ? link.session->deadline() : link.dialer->deadline();
  parts_.agenda.At(peer,
                   std::max(now, std::min({next, link.liveness.deadline(), link.farewell_ends})));
}

bool LinkDriver::Dial(Peer& peer, Time now) {
  Link& link = *peer.link;
  if (closing_ && !link.outbound.busy()) {
    lifecycle_.End(peer, StatusCode::kClosed, "was not reached before this endpoint closed",
                   Reason::kClosed);
    return false;
  }
  if (now >= link.dialer->deadline()) {
    parts_.outbox.Add(peer.address.locator,
                      link.dialer->Try(parts_.self, peer.address.incarnation, now));
  }
  return true;
}

bool LinkDriver::Converse(Peer& peer, Time now) {
  Link& link = *peer.link;
  SendQueue& queue = link.session->queue();
  link.outbound.FinishDelivered(queue);
  if ((link.peer_is_closing && !queue.carrying_payload()) || now >= link.farewell_ends) {
    lifecycle_.End(peer, StatusCode::kPeerClosed, "has closed", Reason::kClosed);
    return false;
  }
  if (!link.peer_is_closing) link.outbound.StartSends(queue);
  if (closing_ && link.farewell_ends == kNever && !link.outbound.busy() && queue.idle() &&
      !link.session->reassembler().incomplete()) {
    queue.Add({Type::kClose});
    link.farewell_ends = now + kFarewell;
  }
  link.session->Transmit(now, parts_.self.transport.locator, parts_.outbox);
  return true;
}

bool LinkDriver::CheckLiveness(Peer& peer, Time now) {
  Link& link = *peer.link;
  const bool awaiting = !link.session || link.session->busy() || link.outbound.busy() ||
                        peer.posted_receives > 0 || peer.watched || link.enquiring;
  const Liveness::Verdict verdict = link.liveness.OnTime(now, awaiting);
  if (verdict == Liveness::Verdict::kProbe && link.session) link.session->RequestProbe();
  if (verdict != Liveness::Verdict::kTimedOut) return true;

  std::string what = absl::StrCat(link.session ? "has been silent for " : "has not answered in ",
                                  FormatDuration(parts_.settings.peer_timeout));
  if (last_error_to_ == peer.address.locator) {
    absl::StrAppend(&what, " (last error: ", std::generic_category().message(last_error_), ")");
  }
  lifecycle_.End(peer, StatusCode::kPeerLost, what, Reason::kUnknownSession);
  return false;
}

}  // namespace holdfast
