#include "engine/engine.h"

#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace holdfast {
namespace {

PeerDirectory::QueueFill FillOf(const CompletionSink* queue, bool reports_peers, size_t limit) {
  if (queue == nullptr || queue->unread() == 0) return PeerDirectory::QueueFill::kNone;
  return reports_peers && queue->unread() >= limit ? PeerDirectory::QueueFill::kFull
                                                   : PeerDirectory::QueueFill::kSome;
}

const char* Explain(Engine::GaveUp cause) {
  if (cause == Engine::GaveUp::kAtDeadlock)
    return "had not taken everything, and could not: it is in this process, whose only thread was "
           "waiting to close";
  return cause == Engine::GaveUp::kAtTimeout
             ? "had not taken everything when the close timed out"
             : "had not taken everything when a signal ended the close";
}

}  // namespace

Status EndpointClosed() { return {StatusCode::kClosed, "the endpoint is closed"}; }

Engine::Engine(const EngineSettings& settings)
    : outboxes_(settings.identity.interfaces),
      self_(settings.identity, outboxes_),
      channels_(self_, outboxes_, counters_, settings.epoch, settings.samples),
      copies_(settings.limits.send_bytes),
      sender_(settings.limits, connections_, copies_, counters_, log_, losses_),
      arrivals_(settings.limits, connections_),
      mailbox_(settings.limits, connections_, arrivals_, counters_, losses_),
      initiator_(settings.limits, connections_, copies_, counters_),
      // However many operations the program allows itself, its peers may not pile up more.
      target_(settings.target, std::min(settings.limits.operations, Limits().operations),
              connections_, counters_, log_),
      router_(sender_, arrivals_, mailbox_, initiator_, target_, settings.peer_events),
      directory_(
          connections_, self_, router_, settings.limits.peers,
          [this, patience = Patience{settings.peer_timeout, settings.trust_icmp}](
              const Address& address) -> Connection& {
            return connections_.Create(address, patience, self_, channels_, scheduler_, log_,
                                       router_);
          },
          std::bind_front(FillOf, settings.target.events.sink, settings.peer_events.sink != nullptr,
                          settings.limits.operations)) {}

void Engine::ChangeInterfaces(std::vector<OwnInterface> interfaces) {
  self_.ChangeInterfaces(std::move(interfaces));
  connections_.ForEach([](Connection& connection) { connection.Wake(); });
}

// Peers

Result<Connection*> Engine::Lookup(PeerId id) const {
  if (closing_) return EndpointClosed();
  Connection* connection = connections_.Find(id);
  if (connection == nullptr) return UnknownPeer();
  return connection;
}

Result<Connection*> Engine::Lookup(Selector& selector) const {
  if (selector.source == kAnyPeer && !closing_) return nullptr;
  Result<Connection*> connection = Lookup(selector.source);
  if (connection.ok()) selector.source = (*connection)->id();
  return connection;
}

Result<Connection*> Engine::LookupToPost(PeerId id, const char* what) const {
  Result<Connection*> connection = Lookup(id);
  if (!connection.ok() || (*connection)->end_status().ok()) return connection;
  const Status& ended = (*connection)->end_status();
  return Status(ended.code(), absl::StrCat(ended.message(), "; the ", what, " was never sent"));
}

Result<PeerId> Engine::AddPeer(const Address& address) {
  return closing_ ? EndpointClosed() : directory_.Add(address);
}

Status Engine::RemovePeer(PeerId id) { return closing_ ? EndpointClosed() : directory_.Remove(id); }

Status Engine::Watch(PeerId id) {
  const Result<Connection*> connection = Lookup(id);
  if (!connection.ok()) return connection.status();
  (*connection)->Watch();
  return (*connection)->end_status();
}

Result<Address> Engine::PeerAddress(PeerId id) const {
  const Connection* connection = connections_.Find(id);
  if (connection == nullptr) return UnknownPeer();
  return connection->address();
}

void Engine::Disconnect(PeerId id, std::string_view what_happened) {
  connections_.Find(id)->Abort(StatusCode::kPeerLost, what_happened,
                               Connection::Reason::kUnknownConnection);
}

// Operations

Result<OperationId> Engine::Send(PeerId id, SendBuffers buffers, const SendOptions& options,
                                 Notify notify, Time now,
                                 absl::FunctionRef<void(OperationId)> on_posted) {
  const Result<Connection*> found = LookupToPost(id, "message");
  if (!found.ok()) return found.status();
  Connection& to = **found;
  return sender_.Post(to, buffers, options, notify, initiator_.OrderOf(to, next_serial_++),
                      [&](OperationId posted) {
                        to.OnPosted(now);
                        on_posted(posted);
                      });
}

std::optional<OperationId> Engine::SendInline(PeerId id, SendBuffers buffers,
                                              const SendOptions& options, Notify notify,
                                              absl::FunctionRef<Time()> now) {
  Connection* to = closing_ ? nullptr : connections_.Find(id);
  // It may be behind a fence.
  if (to == nullptr || initiator_.Orders(*to) ||
      !sender_.PostInline(*to, buffers, options, notify, now))
    return std::nullopt;
  return Sender::IdOfInline(next_serial_++);
}

Result<OperationId> Engine::Receive(Selector selector, std::optional<ReceiveBuffers> buffers,
                                    Notify notify) {
  const Result<Connection*> source = Lookup(selector);
  if (!source.ok()) return source.status();
  Result<OperationId> id = mailbox_.Post(selector, buffers, notify);
  Await(*source);
  return id;
}

Result<OperationId> Engine::ReceiveMany(Selector selector, std::span<std::byte> buffer,
                                        size_t min_free, Notify notify) {
  const Result<Connection*> source = Lookup(selector);
  if (!source.ok()) return source.status();
  Result<OperationId> id = mailbox_.PostMany(selector, buffer, min_free, notify);
  Await(*source);
  return id;
}

// If the peer is dead, a receive that waits for it must find out.
void Engine::Await(Connection* source) {
  if (source != nullptr && mailbox_.Awaits(*source)) source->OnAwaited();
}

Result<OperationId> Engine::Receive(MessageId claimed, ReceiveBuffers buffers, Notify notify) {
  if (closing_) return EndpointClosed();
  return mailbox_.Post(claimed, buffers, notify);
}

Result<std::optional<MessageInfo>> Engine::Probe(Selector selector, bool claim) {
  const Result<Connection*> source = Lookup(selector);
  if (!source.ok()) return source.status();
  const std::optional<MessageInfo> message = mailbox_.Probe(selector, claim);
  if (message || *source == nullptr) return message;
  if (!(*source)->end_status().ok()) return (*source)->end_status();
  (*source)->CheckAlive();  // A program that probes in a loop is waiting for the peer.
  return message;
}

Result<OperationId> Engine::PostRma(const RmaRequest& request, Notify notify, Time now) {
  const Result<Connection*> to = LookupToPost(request.peer, "operation");
  if (!to.ok()) return to.status();
  (*to)->OnPosted(now);
  return initiator_.Post(**to, request, notify, next_serial_++);
}

Status Engine::Fence(PeerId id) {
  const Result<Connection*> connection = Lookup(id);
  if (connection.ok()) initiator_.Fence(**connection, next_serial_);
  return connection.status();
}

Status Engine::FenceAll(PeerId id) {
  const Result<Connection*> connection = Lookup(id);
  if (!connection.ok() || !(*connection)->is_active()) return connection.status();
  initiator_.FenceAll(**connection, next_serial_);
  (*connection)->Wake();
  return {};
}

Result<OperationId> Engine::FlushRma(PeerId id, Notify notify) {
  if (closing_) return EndpointClosed();
  if (id != kAnyPeer && connections_.Find(id) == nullptr) return UnknownPeer();
  return initiator_.Flush(id, notify, next_serial_);
}

bool Engine::Cancel(OperationId id) {
  if (Mailbox::IsReceive(id)) return mailbox_.Cancel(id);
  return RmaInitiator::IsRma(id) ? initiator_.Cancel(id) : sender_.Cancel(id);
}

void Engine::Detach(OperationId id) {
  if (Mailbox::IsReceive(id)) return mailbox_.Detach(id);
  RmaInitiator::IsRma(id) ? initiator_.Detach(id) : sender_.Detach(id);
}

void Engine::DetachAll() {
  mailbox_.DetachAll();
  initiator_.DetachAll();
  sender_.DetachAll();
}

void Engine::NoteUnheard(const Completion& completion) {
  if (completion.kind != Completion::Kind::kSend) return initiator_.NoteUnheard(completion);
  const bool on_purpose =
      completion.status.code() == StatusCode::kCancelled && !completion.may_have_arrived;
  if (!on_purpose) losses_.OnSendGivenUp(completion.message, completion.status.message());
}

void Engine::AddSuspensions(OperationId id, int count) {
  RmaInitiator::IsRma(id) ? initiator_.AddSuspensions(id, count)
                          : sender_.AddSuspensions(id, count);
}

// Closing

void Engine::StartClosing() {
  closing_ = true;
  acceptor_.StopListening();
  sender_.StartClosing();
  target_.StartClosing();
  mailbox_.Close(EndpointClosed());
  connections_.ForEach([](Connection& connection) { connection.Close(); });
}

Status Engine::FinishClosing(GaveUp cause) {
  Status outcome;
  connections_.ForEach([&](Connection& connection) {
    const Status abandoned = connection.AbandonClose(Explain(cause));
    if (outcome.ok()) outcome = abandoned;
  });
  losses_.Conclude(initiator_.Unreported());
  if (Status broken = sender_.BrokenPromises(); !broken.ok()) return broken;
  return outcome.ok() ? initiator_.Unreported() : outcome;
}

void Engine::Abort(std::string_view what_happened) {
  StartClosing();
  connections_.ForEach([&](Connection& connection) {
    if (connection.is_active()) connection.Abort(StatusCode::kClosed, what_happened);
  });
}

// The network and the clock

void Engine::Poll(Time now) {
  scheduler_.Poll(now);
  losses_.OnTime(now);
}

void Engine::Flush(Time now) {
  const size_t tolerated = std::min(outboxes_.CountFull(), outboxes_.size() - 1);
  while (anything_due() && outboxes_.CountFull() <= tolerated)
    static_cast<Connection&>(*scheduler_.PopDue()).Service(now);
  sender_.CompleteOwn();
}

}  // namespace holdfast
