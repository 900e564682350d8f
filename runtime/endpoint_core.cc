#include "runtime/endpoint_core.h"

#include <array>
#include <chrono>
#include <string>
#include <vector>

#include "base/text.h"
#include "operations/operation_limit.h"
#include "runtime/ending.h"

namespace holdfast {

namespace {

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
  const Result<EndpointSetup> setup =
      EndpointSetup::From(options, domain->platform(), domain->regions(), queue.get());
  if (!setup.ok()) return setup.status();
  auto driver = std::make_unique<Driver>(*setup, domain->platform(), domain->log(), queue.get());
  return ShareUnlessInherited(
      new EndpointCore(std::move(domain), options, std::move(queue), std::move(driver)));
}

EndpointCore::EndpointCore(std::shared_ptr<DomainCore> domain, const EndpointOptions& options,
                           std::shared_ptr<QueueCore> queue, std::unique_ptr<Driver> driver)
    : domain_(std::move(domain)),
      queue_(std::move(queue)),
      address_(driver->engine().address()),
      max_unread_(options.limits.operations),
      driver_(std::move(driver)) {
  driver_->OnNewAddress([this](Address address) {
    const std::lock_guard lock(address_mutex_);
    std::swap(address_, address);
  });
  domain_->Enter([&](DomainCore::Lock&) {
    const Time now = domain_->platform().Now();
    driver_->reporter().OnTime(now, /*unattended=*/false);
    for (const std::string& name : driver_->interfaces().unknown_names())
      driver_->Log("there is no interface " + Quoted(name) + " here; using the others listed", now);
    domain_->Attach(*driver_);
  });
}

EndpointCore::~EndpointCore() {
  if (driver_) static_cast<void>(Close(Duration::zero()));
}

Address EndpointCore::address() const {
  // In a child of fork(), the lock's holder may be gone.
  std::unique_lock lock(address_mutex_, std::defer_lock);
  if (!inherited()) {
    lock.lock();
  } else if (!lock.try_lock()) {
    return {};
  }
  return address_;
}

Counters EndpointCore::counters() {
  if (domain_->inherited()) return {};
  return domain_->Enter([&](DomainCore::Lock&) {
    return driver_ ? driver_->reporter().counters() : final_counters_;
  });
}

void EndpointCore::FlushIfDue() {
  if (driver_->has_work()) driver_->Flush(domain_->platform().Now());
}

Completion EndpointCore::Block(Completion::Kind kind, Operation operation) {
  if (domain_->inherited()) return {.kind = kind, .status = Inherited()};
  return domain_->Enter([&](DomainCore::Lock& lock) -> Completion {
    // Not on the stack, so that ReleaseBuffers() finds it.
    RequestState& request = requests_.Create(*domain_, kind, /*of_blocking_call=*/true);
    if (const Result<OperationId> id = Launch(operation, {&request}); !id.ok())
      request.completion = {.kind = kind, .status = id.status()};
    domain_->WaitUntil(lock, kForever, [&] { return request.completion.has_value(); });
    Completion completion = *std::move(request.completion);
    requests_.Destroy(request);
    return completion;
  });
}

RequestState* EndpointCore::Start(Completion::Kind kind, Operation operation, PeerId peer) {
  if (domain_->inherited()) return nullptr;
  return domain_->Enter([&](DomainCore::Lock&) {
    RequestState& request = requests_.Create(*domain_, kind);
    if (const Result<OperationId> id = Launch(operation, {&request}); id.ok()) {
      request.operation = *id;
    } else {
      request.completion = {.kind = kind, .status = id.status(), .message = {peer}};
      if (IsOneSided(kind)) refused_.PushBack(request);
    }
    return &request;
  });
}

void EndpointCore::NoteUnseenRefusals() {
  while (const RequestState* request = refused_.PopFront())
    driver_->engine().NoteRefusedRma(request->completion->message.peer,
                                     request->completion->status);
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
  return domain_->Enter([&](DomainCore::Lock& lock) {
    domain_->WaitUntil(lock, timeout, [&] { return request->completion.has_value(); });
    request->seen = request->completion.has_value();
    refused_.Remove(*request);
    return request->completion;
  });
}

void EndpointCore::Release(RequestState* request) {
  if (domain_->inherited()) return;
  const auto destroy = [&](DomainCore::Lock&) { requests_.Destroy(*request); };
  domain_->EnterToCleanUp(
      [&](DomainCore::Lock& lock) {
        if (driver_ && !request->seen) Forsake(*request);
        destroy(lock);
      },
      destroy);
}

// The program will never learn how the request ends.
void EndpointCore::Forsake(RequestState& request) {
  Engine& engine = driver_->engine();
  if (!request.completion) {
    engine.Detach(request.operation);
  } else if (const Completion& done = *request.completion; done.kind == Completion::Kind::kClaim) {
    // No one could ever receive through it, and its sender might wait for ever.
    engine.DiscardClaim(done.message.claim);
  } else if (done.status.ok()) {
    return;
  } else if (request.kind == Completion::Kind::kSend) {
    engine.NoteUnheard(done);
  } else if (IsOneSided(request.kind)) {
    request.linked() ? engine.NoteRefusedRma(done.message.peer, done.status)
                     : engine.NoteUnheard(done);
  }
  FlushIfDue();
}

Status EndpointCore::Close(std::optional<Duration> timeout) {
  if (domain_->inherited()) return Inherited();
  Status outcome;
  const auto let_go = [&](DomainCore::Lock& lock) {
    if (const std::unique_ptr<Driver> driver = std::move(driver_)) domain_->Detach(lock, *driver);
    outcome = close_outcome_;
  };
  domain_->EnterToCleanUp(
      [&](DomainCore::Lock& lock) {
        if (driver_) AwaitClose(lock, timeout);
        let_go(lock);
      },
      let_go);
  return outcome;
}

void EndpointCore::AwaitClose(DomainCore::Lock& lock, std::optional<Duration> timeout) {
  NoteUnseenRefusals();
  driver_->engine().StartClosing();
  Ending ending(domain_->platform(), timeout);
  // Another thread may finish closing while this one waits.
  const auto over = [&] { return !driver_ || driver_->engine().closed(); };
  while (!domain_->WaitUntil(lock, ending.slice(), over) &&
         ending.GoesOn(std::array{driver_.get()})) {
  }
  if (!driver_) return;
  close_outcome_ = driver_->FinishClosing(ending.cause());
  final_counters_ = driver_->reporter().counters();
  domain_->NoteNews();
}

void EndpointCore::ReleaseBuffers() {
  if (domain_->inherited()) return;
  domain_->EnterToCleanUp(
      [&](DomainCore::Lock&) {
        if (!driver_) return;
        driver_->engine().DetachAll();
        requests_.ForEach([](RequestState& request) {
          if (!request.completion)
            request.Deliver({.kind = request.kind, .status = EndpointClosed()});
        });
        FlushIfDue();
      },
      [](DomainCore::Lock&) {});
}

}  // namespace holdfast
