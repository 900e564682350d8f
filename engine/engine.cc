#include "engine/engine.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "reliability/pairing.h"
#include "wire/checksum.h"
#include "wire/packet.h"
#include "wire/signal.h"

namespace holdfast {
namespace {

// A send that follows another this closely, with no poll between them, is part of a burst. It is
// held, to share a datagram with those that follow.
constexpr Duration kBurstWindow = std::chrono::microseconds(50);

}  // namespace

Status EndpointClosed() { return {StatusCode::kClosed, "the endpoint is closed"}; }

Result<Peer*> Engine::Lookup(PeerId id) const {
  if (driver_.closing()) return EndpointClosed();
  Peer* peer = parts_.peers.Find(id);
  if (peer == nullptr) return UnknownPeer();
  return peer;
}

Result<Peer*> Engine::Lookup(Selector& selector) const {
  if (selector.source == kAnyPeer && !driver_.closing()) return nullptr;
  Result<Peer*> peer = Lookup(selector.source);
  if (peer.ok()) selector.source = (*peer)->id;
  return peer;
}

Result<PeerId> Engine::AddPeer(const Address& address) {
  if (driver_.closing()) return EndpointClosed();
  if (address.locators.empty() ||
      address.locators.size() > (address.incarnation == 0 ? 1 : Address::kMaxLocators)) {
    return Invalid(absl::StrCat("an address must have from 1 to ", Address::kMaxLocators,
                                " locators, and an alias 1"));
  }
  if (PairPorts(parts_.self.ports, address.locators).empty()) {
    return Invalid(absl::StrCat("cannot reach ", Describe(address), " from ",
                                Describe(this->address()), ", which is another kind of address"));
  }
  Peer* peer = parts_.peers.FindByIncarnation(address.incarnation);
  if (address.incarnation == 0) {
    const Peer* there = parts_.peers.FindByLocator(address.locators.front());
    peer = there == nullptr ? nullptr : parts_.peers.Find(there->id);
    if (peer != nullptr && !peer->fate.ok()) peer = nullptr;
  } else if (peer == nullptr) {
    peer = parts_.peers.AdoptAlias(address);
  }
  if (peer == nullptr) peer = lifecycle_.Create(address);
  if (peer == nullptr) return Status(StatusCode::kTryAgain, "too many peers (Limits::peers)");
  peer->added = true;
  return peer->id;
}

Status Engine::RemovePeer(PeerId id) {
  if (driver_.closing()) return EndpointClosed();
  Peer* record = parts_.peers.FindRecord(id);
  if (record == nullptr) return UnknownPeer();
  if (Peer* real = parts_.peers.FindRecord(record->merged_into)) lifecycle_.Remove(*real);
  lifecycle_.Remove(*record);
  return {};
}

Status Engine::Watch(PeerId id) {
  const Result<Peer*> found = Lookup(id);
  if (!found.ok()) return found.status();
  Peer& peer = **found;
  if (!peer.fate.ok()) return peer.fate;
  peer.watched = true;
  lifecycle_.Use(peer);
  parts_.agenda.Now(peer);
  return {};
}

Result<Address> Engine::PeerAddress(PeerId id) const {
  const Peer* peer = parts_.peers.Find(id);
  if (peer == nullptr) return UnknownPeer();
  return peer->address;
}

Result<OperationId> Engine::Send(PeerId id, SendBuffers buffers, const SendOptions& options,
                                 Notify notify, Time now) {
  const Result<Peer*> found = Lookup(id);
  if (!found.ok()) return found.status();
  Peer& peer = **found;
  if (!peer.fate.ok()) {
    return Status(peer.fate.code(), peer.fate.message() + "; the message was never sent");
  }
  const Result<SendOperation*> send = parts_.sends.Create(
      peer.id, peer.address.incarnation == parts_.self.incarnation, buffers, options, notify);
  if (!send.ok()) return send.status();

  lifecycle_.Use(peer);
  if (peer.link->accesses) (*send)->fence = peer.link->accesses->fence;
  peer.link->outbound.Post(**send);
  Schedule(peer, now);
  return Sends::IdOf(**send);
}

void Engine::NoteUnheardSend(const Completion& completion) {
  const bool on_purpose =
      completion.status.code() == StatusCode::kCancelled && !completion.may_have_arrived;
  if (!on_purpose) parts_.log.OnSendGivenUp(completion.message, completion.status.message());
}

void Engine::Schedule(Peer& peer, Time now) {
  Link& link = *peer.link;
  if (!link.to_self && link.last_flush_poll == polls_ && now - link.last_flush < kBurstWindow) {
    parts_.agenda.Soon(peer, now);
  } else {
    link.last_flush = now;
    link.last_flush_poll = polls_;
    link.hurried = true;
    parts_.agenda.Now(peer);
  }
}

Result<OperationId> Engine::Access(const AccessRequest& request, Notify notify, Time now) {
  const Result<Peer*> found = Lookup(request.peer);
  if (!found.ok()) return found.status();
  Peer& peer = **found;
  if (!peer.fate.ok())
    return Status(peer.fate.code(), peer.fate.message() + "; the operation was never sent");
  lifecycle_.Use(peer);
  Schedule(peer, now);
  return parts_.initiator.Post(peer, request, notify);
}

Status Engine::Fence(PeerId id) {
  const Result<Peer*> peer = Lookup(id);
  if (peer.ok()) parts_.initiator.Fence(**peer);
  return peer.status();
}

Result<OperationId> Engine::FlushAccesses(PeerId id, Notify notify) {
  Selector selector{id};
  if (const Result<Peer*> peer = Lookup(selector); !peer.ok()) return peer.status();
  return parts_.initiator.Flush(id, notify);
}

Result<OperationId> Engine::Receive(Selector selector, std::optional<ReceiveBuffers> buffers,
                                    Notify notify) {
  const Result<Peer*> source = Lookup(selector);
  if (!source.ok()) return source.status();
  Result<OperationId> id = parts_.mailbox.Post(selector, buffers, notify);
  Await(*source);
  return id;
}

Result<OperationId> Engine::ReceiveMany(Selector selector, std::span<std::byte> buffer,
                                        size_t min_free, Notify notify) {
  const Result<Peer*> source = Lookup(selector);
  if (!source.ok()) return source.status();
  Result<OperationId> id = parts_.mailbox.PostMany(selector, buffer, min_free, notify);
  Await(*source);
  return id;
}

// Waiting on a peer is a use of it: if it is dead, the receive must find out.
void Engine::Await(Peer* source) {
  if (source == nullptr || source->posted_receives == 0) return;
  lifecycle_.Use(*source);
  if (source->link->liveness.deadline() == kNever) parts_.agenda.Now(*source);
}

Result<OperationId> Engine::Receive(MessageId claimed, ReceiveBuffers buffers, Notify notify) {
  if (driver_.closing()) return EndpointClosed();
  return parts_.mailbox.Post(claimed, buffers, notify);
}

Result<std::optional<MessageInfo>> Engine::Probe(Selector selector, bool claim) {
  const Result<Peer*> source = Lookup(selector);
  if (!source.ok()) return source.status();
  const std::optional<MessageInfo> message = parts_.mailbox.Probe(selector, claim);
  if (message || *source == nullptr) return message;
  if (!(*source)->fate.ok()) return (*source)->fate;
  lifecycle_.Enquire(**source);  // A program that probes in a loop is waiting on the peer.
  return message;
}

void Engine::Wake(PeerId id) {
  if (Peer* peer = parts_.peers.Find(id); peer != nullptr && peer->link) parts_.agenda.Now(*peer);
}

bool Engine::Cancel(OperationId id) {
  if (Mailbox::IsReceive(id)) return parts_.mailbox.Cancel(id);
  if (AccessOperation* access = parts_.initiator.Find(id)) {
    Wake(access->peer);
    return parts_.initiator.Cancel(*access);
  }
  SendOperation* send = parts_.sends.Find(id);
  if (send == nullptr || send->numbered || send->promised) return false;
  Peer& peer = *parts_.peers.Find(send->peer);
  peer.link->outbound.Cancel(*send, {StatusCode::kCancelled, "the send was cancelled"});
  parts_.agenda.Now(peer);
  return true;
}

void Engine::Detach(OperationId id) {
  if (Mailbox::IsReceive(id)) return parts_.mailbox.Detach(id);
  if (AccessOperation* access = parts_.initiator.Find(id)) {
    Wake(access->peer);
    return parts_.initiator.Detach(*access);
  }
  SendOperation* send = parts_.sends.Find(id);
  if (send == nullptr) return;
  send->notify = {};
  if (!send->copy && !send->numbered) {
    parts_.sends.NoteWithdrawn(*send);
    Cancel(id);
    return;
  }
  // No completion will tell of its loss now, so Close() must.
  if (send->copy) {
    send->promised = true;
    return;
  }
  Peer& peer = *parts_.peers.Find(send->peer);
  peer.link->outbound.Detach(*send, peer.session()->queue());
  parts_.agenda.Now(peer);
}

void Engine::DetachAll() {
  parts_.mailbox.DetachAll();
  parts_.initiator.DetachAll();
  parts_.peers.ForEach([this](const Peer& peer) {
    if (peer.link && peer.link->accesses) Wake(peer.id);
  });
  parts_.sends.ForEach([this](const SendOperation& send) { Detach(Sends::IdOf(send)); });
}

void Engine::HoldBack(OperationId id, Time until) {
  if (SendOperation* send = parts_.sends.Find(id))
    send->not_before = std::max(send->not_before, until);
  if (AccessOperation* access = parts_.initiator.Find(id))
    access->not_before = std::max(access->not_before, until);
}

size_t Engine::FailPeers(absl::FunctionRef<bool(const Address&)> chosen) {
  size_t failed = 0;
  parts_.peers.ForEach([&](Peer& peer) {
    if (!peer.fate.ok() || peer.merged_into != PeerId{} || !chosen(peer.address)) return;
    lifecycle_.End(peer, StatusCode::kPeerLost, "was failed by an injected fault",
                   wire::Signal::Reason::kUnknownSession);
    ++failed;
  });
  return failed;
}

Address Engine::Correspondent(wire::Bytes datagram, const Locator& remote, bool outgoing) const {
  const Peer* peer = nullptr;
  if (const std::optional<wire::Verified> verified = wire::Verified::From(datagram)) {
    if (const std::optional<wire::Packet> packet = wire::ParsePacket(*verified)) {
      const wire::SessionId id = packet->header.session;
      peer = parts_.peers.FindBySession(outgoing ? SessionIds::Reverse(id) : id);
    } else if (const std::optional<wire::Signal> signal = wire::ParseSignal(*verified)) {
      if (!outgoing) return {signal->from, signal->locators, signal->host, signal->rank};
      peer = parts_.peers.FindByIncarnation(signal->to);
    }
  }
  if (peer == nullptr) peer = parts_.peers.FindByLocator(remote);
  return peer != nullptr ? peer->address : Address{.locators = {remote}};
}

void Engine::Abort() {
  StartClosing();
  parts_.peers.ForEach([this](Peer& peer) {
    if (peer.link)
      lifecycle_.End(peer, StatusCode::kClosed, "is out of reach: this process was killed");
  });
}

void Engine::StartClosing() {
  driver_.StartClosing();
  connector_.StopListening();
  parts_.sends.StartClosing();
  parts_.target.StartClosing();
  parts_.mailbox.Close(EndpointClosed());
  parts_.peers.ForEach([this](Peer& peer) {
    if (peer.link) parts_.agenda.Now(peer);
  });
}

Status Engine::FinishClosing(GaveUp cause) {
  const bool timed_out = cause == GaveUp::kAtTimeout;
  Status outcome;
  parts_.peers.ForEach([&](Peer& peer) {
    if (!peer.link) return;
    const bool undelivered = peer.link->busy();
    lifecycle_.End(peer, StatusCode::kTimedOut,
                   timed_out ? "had not taken everything when the close timed out"
                             : "had not taken everything when a signal ended the close",
                   peer.link->farewell_ends == kNever ? wire::Signal::Reason::kAborted
                                                      : wire::Signal::Reason::kClosed);
    if (undelivered && outcome.ok()) outcome = peer.fate;
  });
  parts_.log.Conclude(parts_.initiator.Unreported());
  if (Status broken = parts_.sends.BrokenPromises(); !broken.ok()) return broken;
  return outcome.ok() ? parts_.initiator.Unreported() : outcome;
}

void Engine::OnTransportEvent(uint8_t port, const TransportEvent& event, Time now) {
  const Route route{event.burst.peer, port, event.burst.outlet};
  if (event.error != 0) return driver_.OnSendError(route, event.error, now);
  for (size_t i = 0, count = event.burst.count(); i < count; ++i) {
    ++parts_.counters.received;
    const wire::Bytes datagram = event.burst[i];
    const std::optional<wire::Verified> verified =
        event.burst.unsealed ? wire::Verified::Trust(datagram) : wire::Verified::From(datagram);
    verified ? OnDatagram(*verified, route, now - event.waited, now)
             : OnDamage(datagram, route, now);
  }
}

void Engine::OnDamage(wire::Bytes datagram, const Route& from, Time now) {
  ++parts_.counters.rejected;
  // Only to lay the blame: 64 bits do not name a session by chance.
  Peer* sender = parts_.peers.FindBySession(wire::ApparentSession(datagram));
  if (sender == nullptr) sender = parts_.peers.FindByLocator(from.remote);
  // What a stranger sends need never have been whole.
  if (sender != nullptr || from.remote == Locator()) parts_.log.OnDamage(sender, from, now);
  if (sender != nullptr && sender->session() != nullptr)
    sender->session()->rails().OnRejected(from, now);
}

void Engine::OnDatagram(const wire::Verified& datagram, const Route& from, Time arrived, Time now) {
  if (const std::optional<wire::Packet> packet = wire::ParsePacket(datagram)) {
    Peer* peer = parts_.peers.FindBySession(packet->header.session);
    if (peer == nullptr) return connector_.OnStrayPacket(*packet, from, now);
    if (peer->session() == nullptr) connector_.OnWelcomed(*peer);
    driver_.OnPacket(*peer, *packet, from, arrived, now);
  } else if (const std::optional<wire::Signal> signal = wire::ParseSignal(datagram)) {
    connector_.OnSignal(*signal, from, now);
  } else {
    ++parts_.counters.malformed;
  }
}

void Engine::Poll(Time now) {
  ++polls_;
  parts_.last_poll = now;
  parts_.agenda.Advance(now);
  parts_.log.OnTime(now);
}

void Engine::Flush(Time now, size_t stuck) {
  const size_t tolerated = std::min(stuck, parts_.outboxes.size() - 1);
  while (anything_due() && parts_.outboxes.CountFull() <= tolerated) {
    driver_.Service(*parts_.agenda.PopDue(), now);
  }
}

}  // namespace holdfast
