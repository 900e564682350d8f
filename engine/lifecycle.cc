#include "engine/lifecycle.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "engine/router.h"
#include "reliability/pairing.h"

namespace holdfast {

namespace {

// Strangers that have left are remembered for a while, since the program may still ask about them.
constexpr size_t kRememberedStrangers = 4096;
// Of one arrival. More than one, so that a backlog of them shrinks.
constexpr size_t kStrangersLookedAt = 4;

}  // namespace

Peer* Lifecycle::Create(const Address& address) {
  const size_t limit = parts_.settings.limits.peers;
  // A completion that is unread may name any of them.
  if (const CompletionSink* queue = parts_.settings.target.events.sink;
      queue == nullptr || queue->unread() == 0) {
    for (size_t i = 0; i < kStrangersLookedAt && ended_strangers_.size() > kRememberedStrangers;
         ++i)
      ForgetOldestStranger();
  }
  for (size_t left = ended_strangers_.size(); left > 0 && parts_.peers.size() >= limit; --left)
    ForgetOldestStranger();
  return parts_.peers.size() < limit ? &parts_.peers.Create(address) : nullptr;
}

// One whose messages have not all been received goes to the back of the line.
void Lifecycle::ForgetOldestStranger() {
  Peer* stranger = parts_.peers.FindRecord(ended_strangers_.PopFront());
  if (stranger == nullptr || stranger->added) return;
  stranger->backlog == 0 ? Remove(*stranger) : ended_strangers_.PushBack(stranger->id);
}

void Lifecycle::Use(Peer& peer) {
  if (peer.link || !peer.fate.ok()) return;
  if (peer.address.incarnation == parts_.self.incarnation) return BeginSessionWithSelf(peer);
  MakeLink(peer);
  Redial(peer);
}

void Lifecycle::Enquire(Peer& peer) {
  Use(peer);
  if (peer.link && !std::exchange(peer.link->enquiring, true)) parts_.agenda.Now(peer);
}

void Lifecycle::EnquireAfterStrangers() {
  parts_.peers.ForEach([this](Peer& peer) {
    if (!peer.added) Enquire(peer);
  });
}

void Lifecycle::Redial(Peer& peer) {
  parts_.peers.SetSessionIds(peer, std::nullopt);
  parts_.peers.SetDialer(peer, std::make_unique<Dialer>(parts_.random.Next()));
  parts_.agenda.Now(peer);
}

void Lifecycle::BeginSession(Peer& peer, SessionIds ids, const wire::Signal& theirs,
                             wire::RailId rail) {
  if (!peer.link) MakeLink(peer);
  const RailSet::Ends ends{parts_.self.ports, peer.address.locators, theirs.max_datagram,
                           theirs.receive_buffer};
  peer.link->session.emplace(ids.outgoing, ends, rail, parts_.counters);
  parts_.peers.SetDialer(peer, nullptr);  // It may own `theirs`.
  parts_.peers.SetSessionIds(peer, ids);
  parts_.cookies.Void(peer.address.incarnation);
  parts_.agenda.Now(peer);
  Announce(Completion::Kind::kPeerArrived, peer);
}

// Its rails stay unused: the session's sending half is looped back to its own receiving half.
void Lifecycle::BeginSessionWithSelf(Peer& peer) {
  const wire::Signal own = parts_.self.Signal(wire::Signal::Type::kHello);
  parts_.peers.SetLocators(peer, own.locators);
  BeginSession(peer, {}, own, PairPorts(parts_.self.ports, own.locators).front().id);
  peer.link->to_self = true;
  parts_.peers.SetSessionIds(peer, std::nullopt);
}

void Lifecycle::End(Peer& peer, StatusCode code, std::string_view what_happened,
                    wire::Signal::Reason reset) {
  peer.fate = {code,
               absl::StrCat("peer ", Describe(peer.address), " ", std::string(what_happened))};
  std::vector<Incoming*> incomplete;
  uint32_t abandoned = 0;
  if (Link* link = peer.link.get()) {
    if (link->ids && reset != wire::Signal::Reason::kNone) {
      const wire::RailId rail =
          link->session ? link->session->rails().leader().id() : link->dialer->rail();
      parts_.outboxes.Add({peer.address.locators[rail.to], rail.from},
                          parts_.self.Reset(link->ids->incoming, reset));
    }
    if (link->session) {
      Router(parts_, peer).FinishDelivered();
      incomplete = link->session->reassembler().AbandonAll();
      std::erase_if(incomplete,
                    [](const Incoming* one) { return one->role != Incoming::Role::kMessage; });
      if (!link->to_self) peer.last_links = link->session->rails().Statistics(parts_.last_poll);
      link->session.reset();
      parts_.cookies.Void(peer.address.incarnation);
    }
    abandoned = link->outbound.FailAll(peer.fate);
    parts_.initiator.OnPeerEnded(peer);
    parts_.target.OnPeerEnded(peer);
    parts_.arrivals.OnSessionEnded(peer);
  }
  parts_.mailbox.OnPeerEnded(peer, incomplete);
  DropLink(peer);
  Announce(Completion::Kind::kPeerLeft, peer, abandoned);
  // The program knows of the ends that it brought about itself.
  if ((code == StatusCode::kPeerLost || code == StatusCode::kPeerAbsent) &&
      reset != wire::Signal::Reason::kAborted) {
    parts_.log.OnEnded(peer);
  }

  while (!ended_strangers_.empty() &&
         parts_.peers.FindRecord(ended_strangers_.front()) == nullptr) {
    ended_strangers_.PopFront();
  }
  if (!peer.added && ended_strangers_.size() < parts_.settings.limits.peers) {
    ended_strangers_.PushBack(peer.id);
  }
}

void Lifecycle::Merge(Peer& alias, Peer& real) {
  Use(real);
  while (SendOperation* send = alias.link->outbound.TakeUnstarted()) {
    send->peer = real.id;
    real.link->outbound.Post(*send);
  }
  parts_.mailbox.Redirect(alias, real);
  Initiator::Redirect(alias, real);
  real.added = true;
  real.watched = real.watched || alias.watched;
  parts_.agenda.Now(real);
  DropLink(alias);
  alias.merged_into = real.id;
}

void Lifecycle::Remove(Peer& peer) {
  if (peer.fate.ok() && peer.merged_into == PeerId{}) {
    End(peer, StatusCode::kPeerLost, "was removed", wire::Signal::Reason::kAborted);
  }
  parts_.mailbox.DiscardMessagesFrom(peer);
  parts_.initiator.OnPeerRemoved(peer);
  parts_.peers.Destroy(peer);
}

void Lifecycle::MakeLink(Peer& peer) {
  peer.link = std::make_unique<Link>(parts_.sends, parts_.settings.peer_timeout);
  peer.link->credit.peer = peer.id;
  ++links_;
}

void Lifecycle::DropLink(Peer& peer) {
  if (!peer.link) return;
  parts_.peers.SetDialer(peer, nullptr);
  parts_.peers.SetSessionIds(peer, std::nullopt);
  parts_.agenda.Forget(peer);
  peer.link.reset();
  --links_;
}

void Lifecycle::Announce(Completion::Kind kind, const Peer& peer, uint32_t abandoned) const {
  Notify notify = parts_.settings.peer_events;
  notify({.kind = kind, .abandoned = abandoned, .status = peer.fate, .message = {peer.id}});
}

}  // namespace holdfast
