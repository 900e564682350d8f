#include "runtime/endpoint_core.h"

#include <chrono>
#include <string>

#include "base/text.h"
#include "transports/interfaces.h"

namespace holdfast {

namespace {

// Posts that do not need the time still look at it this often, to see whether progress is overdue.
constexpr unsigned kLaunchesPerLook = 8;

bool IsOneSided(Completion::Kind kind) {
  using enum Completion::Kind;
  return kind == kPut || kind == kGet || kind == kAtomic || kind == kFlush;
}

}  // namespace

Result<std::shared_ptr<EndpointCore>> EndpointCore::Open(std::shared_ptr<DomainCore> domain,
                                                         const EndpointOptions& options,
                                                         std::shared_ptr<QueueCore> queue) {
  if (domain->inherited()) return Inherited();
  if (queue ? queue->domain() != domain.get() : options.peer_events || options.access_events) {
    return Invalid(queue ? "the completion queue belongs to another domain"
                         : "peer and access events need a completion queue");
  }
  Result<std::unique_ptr<Pump>> pump =
      Pump::Open(options, domain->platform(), domain->log(), domain->regions(), queue.get());
  if (!pump.ok()) return pump.status();
  return ShareUnlessInherited(
      new EndpointCore(std::move(domain), options, std::move(queue), *std::move(pump)));
}

EndpointCore::EndpointCore(std::shared_ptr<DomainCore> domain, const EndpointOptions& options,
                           std::shared_ptr<QueueCore> queue, std::unique_ptr<Pump> pump)
    : domain_(std::move(domain)),
      queue_(std::move(queue)),
      address_(pump->engine().address()),
      peer_timeout_(options.peer_timeout),
      max_unread_(options.limits.operations),

      pump_(std::move(pump)) {
  const DomainCore::Access access(*domain_);
  domain_->Attach(*pump_);
  pump_->reporter().OnTime(domain_->platform().Now(), /*unattended=*/false);
  for (const std::string& name : UnknownInterfaces(options.interfaces)) {
    pump_->Log("there is no interface " + Quoted(name) + " here; using the others listed",
               domain_->platform().Now());
  }
}

Counters EndpointCore::counters() {
  if (domain_->inherited()) return {};
  const DomainCore::Access access(*domain_);
  return pump_ ? pump_->reporter().counters() : final_counters_;
}

void EndpointCore::FlushIfDue() {
  if (pump_->has_work()) pump_->Flush(domain_->platform().Now());
}

Result<OperationId> EndpointCore::Launch(Operation operation, Notify notify) {
  if (!pump_) return EndpointClosed();
  LazyTime now(domain_->platform());
  Result<OperationId> id = operation(*pump_, notify, now);
  if (pump_->has_work()) pump_->Flush(now());
  if (now.known() || ++launches_ % kLaunchesPerLook == 0) domain_->ProgressIfOverdue(now());
  return id;
}

Completion EndpointCore::Block(Completion::Kind kind, Operation operation) {
  if (domain_->inherited()) return {.kind = kind, .status = Inherited()};
  DomainCore::Access access(*domain_);
  RequestState request(*domain_, kind);
  Status refusal;
  domain_->WaitUntil(access, kForever, [&] {
    refusal = Launch(operation, {&request}).status();
    return refusal.code() != StatusCode::kTryAgain;
  });
  if (!refusal.ok()) return {.kind = kind, .status = refusal};
  domain_->WaitUntil(access, kForever, [&] { return request.completion.has_value(); });
  return *std::move(request.completion);
}

RequestState* EndpointCore::Start(Completion::Kind kind, Operation operation, PeerId peer) {
  if (domain_->inherited()) return nullptr;
  const DomainCore::Access access(*domain_);
  RequestState& request = requests_.Create(*domain_, kind);
  if (const Result<OperationId> id = Launch(operation, {&request}); id.ok()) {
    request.operation = *id;
  } else {
    request.completion = {.kind = kind, .status = id.status(), .message = {peer}};
    if (IsOneSided(kind)) refused_.PushBack(request);
  }
  return &request;
}

void EndpointCore::NoteUnseenRefusals() {
  while (const RequestState* request = refused_.PopFront())
    pump_->engine().NoteRefusedAccess(request->completion->message.peer,
                                      request->completion->status);
}

Result<OperationId> EndpointCore::Post(void* user_data, Operation operation) {
  if (domain_->inherited()) return Inherited();
  if (!queue_) {
    return Invalid("the endpoint has no completion queue to post to");
  }
  const DomainCore::Access access(*domain_);
  if (queue_->unread() >= max_unread_) {
    return Status(StatusCode::kTryAgain, "too many completions are unread (Limits::operations)");
  }
  return Launch(operation, {queue_.get(), user_data});
}

Status EndpointCore::Fire(Operation operation) {
  if (domain_->inherited()) return Inherited();
  const DomainCore::Access access(*domain_);
  return Launch(operation, {}).status();
}

Result<std::optional<MessageInfo>> EndpointCore::Probe(const Selector& selector, bool claim) {
  return Use([&](Engine& engine) {
    Result<std::optional<MessageInfo>> message = engine.Probe(selector, claim);
    if (!message.ok() || *message) return message;
    domain_->Progress(domain_->platform().Now());
    return engine.Probe(selector, claim);
  });
}

bool EndpointCore::Cancel(OperationId operation) {
  const Result<bool> cancelled =
      Use([&](Engine& engine) { return Result(engine.Cancel(operation)); });
  return cancelled.ok() && *cancelled;
}

std::optional<Completion> EndpointCore::Wait(RequestState* request, Duration timeout) {
  if (domain_->inherited()) return Completion{.status = Inherited()};
  DomainCore::Access access(*domain_);
  domain_->WaitUntil(access, timeout, [&] { return request->completion.has_value(); });
  request->seen = request->completion.has_value();
  refused_.Remove(*request);
  return request->completion;
}

void EndpointCore::Release(RequestState* request) {
  if (domain_->inherited()) return;
  const DomainCore::Access access(*domain_);
  if (!request->completion) {
    pump_->engine().Detach(request->operation);
    FlushIfDue();
  } else if (request->kind == Completion::Kind::kClaim && !request->seen && pump_) {
    // No one could ever receive through it, and its sender might wait for ever.
    pump_->engine().DiscardClaim(request->completion->message.claim);
    FlushIfDue();
  } else if (IsOneSided(request->kind) && !request->seen && !request->completion->status.ok() &&
             pump_) {
    const Completion& failed = *request->completion;
    request->linked() ? pump_->engine().NoteRefusedAccess(failed.message.peer, failed.status)
                      : pump_->engine().NoteUnheardAccess(failed);
  }
  requests_.Destroy(*request);
}

Status EndpointCore::Close(std::optional<Duration> timeout) {
  if (domain_->inherited()) return Inherited();
  DomainCore::Access access(*domain_);

  if (pump_) {
    NoteUnseenRefusals();
    pump_->engine().StartClosing();
  }
  // Another thread may finish closing while this one waits.
  domain_->WaitUntil(access, timeout.value_or(peer_timeout_),
                     [&] { return !pump_ || pump_->engine().closed(); });
  if (const std::unique_ptr<Pump> pump = std::move(pump_)) {
    close_outcome_ = pump->engine().FinishClosing();
    pump->Flush(domain_->platform().Now());
    final_counters_ = pump->reporter().counters();
    pump->reporter().Conclude();
    domain_->NoteNews();
    domain_->Detach(access, *pump);
  }
  return close_outcome_;
}

void EndpointCore::ReleaseBuffers() {
  if (domain_->inherited()) return;
  const DomainCore::Access access(*domain_);
  if (!pump_) return;
  pump_->engine().DetachAll();
  requests_.ForEach([](RequestState& request) {
    if (!request.completion) request.Deliver({.kind = request.kind, .status = EndpointClosed()});
  });
  FlushIfDue();
}

}  // namespace holdfast
