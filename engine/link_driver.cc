#include "engine/link_driver.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "engine/dialing.h"
#include "engine/router.h"
#include "reliability/loopback.h"

namespace holdfast {
namespace {

using Reason = wire::Signal::Reason;
using Type = wire::Control::Type;

// How long a close is repeated to a silent peer. Our data has all been acked by then; this is for
// the peer's.
constexpr Duration kFarewell = std::chrono::seconds(2);
// How long silence, or a wait for credit, lasts before it is logged.
constexpr Duration kLogAfter = std::chrono::seconds(8);

}  // namespace

void LinkDriver::OnPacket(Peer& peer, const wire::Packet& packet, const Route& from, Time arrived,
                          Time now) {
  Link& link = *peer.link;
  // A peer that answers, and that no data can reach, is as good as silent.
  if (!link.session->rails().dark()) {
    link.liveness.OnHeard(now);
    if (std::exchange(link.silence_logged, false)) parts_.log.OnHeardAgain(peer, now);
  }
  link.enquiring = false;
  // A peer that is still sending may lack our last ack.
  if (link.farewell_ends != kNever) link.farewell_ends = now + kFarewell;
  Router router(parts_, peer);
  if (link.session->Receive(packet, from, arrived, now, router)) {
    const bool urgent = packet.header.prompt || link.session->queue().backlog() > 0 ||
                        link.services || link.oldest_access() != UINT64_MAX;
    return urgent ? parts_.agenda.Now(peer) : parts_.agenda.Next(peer, now);
  }
  ++parts_.counters.malformed;
  lifecycle_.End(peer, StatusCode::kPeerLost, "broke the protocol", Reason::kProtocolError);
}

void LinkDriver::OnSendError(const Route& to, int error, Time now) {
  ++parts_.counters.refused;
  last_error_to_ = to.remote;
  last_error_ = error;
  if (error != ECONNREFUSED) return;
  for (Peer* peer : parts_.peers.AllAt(to.remote)) {
    // An alias that nobody has answered may simply not have started yet.
    if (peer->link && peer->address.incarnation != 0) OnRefused(*peer, to, now);
  }
}

void LinkDriver::OnRefused(Peer& peer, const Route& to, Time now) {
  using Refused = RailSet::Refused;
  Link& link = *peer.link;
  Refused refused = Refused::kNone;
  if (link.session) {
    refused = link.session->rails().OnRefused(to);
  } else if (RefuseDial(peer, parts_.self, to.remote)) {
    refused = Refused::kAll;
  }
  if (refused == Refused::kNone) return;
  if (link.peer_is_closing || link.farewell_ends != kNever) {
    lifecycle_.End(peer, StatusCode::kPeerClosed, "has closed");
  } else if (link.liveness.OnRefused(now, refused == Refused::kAll)) {
    lifecycle_.End(peer, link.session ? StatusCode::kPeerLost : StatusCode::kPeerAbsent,
                   "is gone: nothing listens at its port any more");
  }
}

void LinkDriver::Service(Peer& peer, Time now) {
  Link& link = *peer.link;
  if (link.to_self) return ServeSelf(peer, now);
  if (!(link.session ? Converse(peer, now) : Call(peer, now))) return;
  if (std::exchange(link.hurried, false)) return parts_.agenda.Next(peer, now);
  if (!CheckLiveness(peer, now)) return;
  const Time next = link.session ? link.session->deadline() : link.dialer->deadline();
  parts_.agenda.At(peer, std::max(now, std::min({next, link.liveness.deadline(),
                                                 link.HeldUntil(now), link.farewell_ends})));
}

void LinkDriver::ServeSelf(Peer& peer, Time now) {
  Link& link = *peer.link;
  Router router(parts_, peer);
  do {
    router.FinishDelivered();
    StartOperations(peer, now);
  } while (LoopBack(link.session->queue(), link.session->reassembler(), router));
  parts_.sends.CompleteOwn();
  if (closing_ && !link.busy()) return lifecycle_.End(peer, StatusCode::kPeerClosed, "has closed");
  CheckHeldBack(peer, now);
  parts_.agenda.At(peer, link.HeldUntil(now));
}

void LinkDriver::StartOperations(Peer& peer, Time now) {
  Link& link = *peer.link;
  if (link.services) parts_.target.SendReplies(peer);
  if (link.peer_is_closing) return;
  if (link.accesses) Initiator::Start(peer, now);
  link.outbound.StartSends(link.session->queue(), link.oldest_access(), now);
}

bool LinkDriver::Call(Peer& peer, Time now) {
  Link& link = *peer.link;
  if (closing_ && !link.busy()) {
    lifecycle_.End(peer, StatusCode::kClosed, "was not reached before this endpoint closed",
                   Reason::kClosed);
    return false;
  }
  if (now >= link.dialer->deadline()) Dial(peer, parts_.self, parts_.outboxes, now);
  return true;
}

bool LinkDriver::Converse(Peer& peer, Time now) {
  Link& link = *peer.link;
  SendQueue& queue = link.session->queue();
  Router(parts_, peer).FinishDelivered();
  if ((link.peer_is_closing && !queue.carrying_payload()) || now >= link.farewell_ends) {
    lifecycle_.End(peer, StatusCode::kPeerClosed, "has closed", Reason::kClosed);
    return false;
  }
  StartOperations(peer, now);
  if (closing_ && link.farewell_ends == kNever && !link.busy() && queue.idle() &&
      !link.session->reassembler().incomplete()) {
    queue.Add({Type::kClose});
    link.farewell_ends = now + kFarewell;
  }
  link.session->Transmit(now, parts_.outboxes,
                         [&](const RailEvent& event) { parts_.log.OnRail(peer, event, now); });
  CheckHeldBack(peer, now);
  return true;
}

bool LinkDriver::CheckLiveness(Peer& peer, Time now) {
  Link& link = *peer.link;
  const bool awaiting = !link.session || link.session->busy() || link.busy() ||
                        peer.posted_receives > 0 || peer.watched || link.enquiring;
  const Liveness::Verdict verdict = link.liveness.OnTime(now, awaiting);
  if (verdict == Liveness::Verdict::kAlive) return true;
  if (verdict == Liveness::Verdict::kTimedOut) {
    lifecycle_.End(peer, StatusCode::kPeerLost, DescribeSilence(peer, parts_.settings.peer_timeout),
                   Reason::kUnknownSession);
    return false;
  }
  if (link.session) link.session->RequestProbe();
  if (link.liveness.silence() >= kLogAfter && !std::exchange(link.silence_logged, true)) {
    parts_.log.OnSilence(peer, DescribeSilence(peer, kLogAfter), now);
  }
  return true;
}

std::string LinkDriver::DescribeSilence(const Peer& peer, Duration lasted) const {
  const char* what = "has not answered in ";
  if (Session* session = peer.session()) {
    what = session->rails().dark() ? "has been reached by only the smallest datagrams for "
                                   : "has been silent for ";
  }
  std::string text = absl::StrCat(what, FormatDuration(lasted));
  const std::vector<Locator>& locators = peer.address.locators;
  if (std::find(locators.begin(), locators.end(), last_error_to_) != locators.end()) {
    absl::StrAppend(&text, " (last error: ", std::generic_category().message(last_error_), ")");
  }
  return text;
}

void LinkDriver::CheckHeldBack(Peer& peer, Time now) {
  Link& link = *peer.link;
  // True once for each stall, when it has lasted long enough to be logged.
  const auto lasts = [now](bool stalled, Time& since) {
    since = stalled ? std::min(since, now) : kNever;
    if (!stalled || since == Time() || now - since < kLogAfter) return false;
    since = Time();
    return true;
  };
  const char* limit = link.to_self ? nullptr : link.outbound.HeldBackBy();
  // While anything is unacked, it is the network that is being waited for.
  if (lasts(limit != nullptr && link.session->queue().idle() &&
                link.liveness.silence() <= kLogAfter / 2,
            link.held_back_since))
    parts_.log.OnHeldBack(peer, limit, now);
  if (lasts(link.services && !link.services->blocked.empty(), link.queue_full_since))
    parts_.log.OnQueueFull(peer, now);
}

}  // namespace holdfast
