#ifndef HOLDFAST_RUNTIME_ENDPOINT_CORE_H_
#define HOLDFAST_RUNTIME_ENDPOINT_CORE_H_

#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/list.h"
#include "base/pool.h"
#include "base/text.h"
#include "engine/engine.h"
#include "operations/completion_sink.h"
#include "operations/operation_limit.h"
#include "runtime/domain_core.h"
#include "runtime/driver.h"
#include "runtime/queue_core.h"

namespace holdfast {

// Where the completion of a request, or of a blocking call, is kept.
struct RequestState final : CompletionSink, ListNode<struct Refused> {
  RequestState(DomainCore& its_domain, Completion::Kind its_kind, bool of_blocking_call = false)
      : domain(its_domain), kind(its_kind), blocking(of_blocking_call) {}

  void Deliver(Completion&& result) override {
    completion = std::move(result);
    domain.NoteNews();
  }

  size_t unread() const override { return completion ? 1 : 0; }
  bool blocks_caller() const override { return blocking; }

  DomainCore& domain;
  Completion::Kind kind;
  bool blocking;
  OperationId operation{};
  std::optional<Completion> completion;
  bool seen = false;  // The program has been given the completion.
};

// Implements Endpoint and Request: takes the lock, calls the engine, and sends what that made due.
// It outlives its engine and transport for as long as a request does.
class EndpointCore {
 public:
  // Starts one operation in the engine.
  using Operation = absl::FunctionRef<Result<OperationId>(Driver&, Notify, LazyTime& now)>;

  static Result<std::shared_ptr<EndpointCore>> Open(std::shared_ptr<DomainCore> domain,
                                                    const EndpointOptions& options,
                                                    std::shared_ptr<QueueCore> queue);

  ~EndpointCore();

  bool inherited() const { return domain_->inherited(); }
  Address address() const;
  Counters counters();

  // Returns `read(driver, now)`; or an empty value, once the endpoint is closed.
  template <typename Read>
  std::invoke_result_t<Read, Driver&, Time> Inspect(Read read) {
    if (domain_->inherited()) return {};
    return domain_->Enter([&](DomainCore::Lock&) -> std::invoke_result_t<Read, Driver&, Time> {
      if (!driver_) return {};
      return read(*driver_, domain_->platform().Now());
    });
  }

  // Calls `call(engine)`, which returns a Status or a Result.
  template <typename Call>
  std::invoke_result_t<Call, Engine&> Use(Call call) {
    if (domain_->inherited()) return Inherited();
    return domain_->Enter([&](DomainCore::Lock&) -> std::invoke_result_t<Call, Engine&> {
      if (!driver_) return EndpointClosed();
      auto result = call(driver_->engine());
      FlushIfDue();
      return result;
    });
  }

  // The three forms of an operation. `kind` and `peer` label the completion of one that cannot
  // start.
  Completion Block(Completion::Kind kind, Operation operation);
  RequestState* Start(Completion::Kind kind, Operation operation, PeerId peer = {});
  template <typename Call>
  Result<OperationId> Post(void* user_data, Call operation) {
    if (domain_->inherited()) return Inherited();
    if (!queue_) return Invalid("the endpoint has no completion queue to post to");
    return domain_->Enter([&](DomainCore::Lock&) -> Result<OperationId> {
      if (queue_->unread() >= max_unread_) return AtOperationLimit("completions are unread");
      return Launch(operation, {queue_.get(), user_data});
    });
  }
  // For one that reports nothing.
  template <typename Call>
  Status Fire(Call operation) {
    if (domain_->inherited()) return Inherited();
    return domain_->Enter([&](DomainCore::Lock&) { return Launch(operation, {}).status(); });
  }

  // Within an Operation: lets the next flush report the one-sided requests that were refused, and
  // that the program has not looked at.
  void NoteUnseenRefusals();

  Result<std::optional<MessageInfo>> Probe(const Selector& selector, bool claim);
  bool Cancel(OperationId operation);

  // `request` is what Start() returned.
  std::optional<Completion> Wait(RequestState* request, Duration timeout);
  void Release(RequestState* request);

  Status Close(std::optional<Duration> timeout);
  void ReleaseBuffers();

 private:
  // Posts that do not need the time still look at it this often, to see whether progress is
  // overdue.
  static constexpr unsigned kLaunchesPerLook = 16;

  EndpointCore(std::shared_ptr<DomainCore> domain, const EndpointOptions& options,
               std::shared_ptr<QueueCore> queue, std::unique_ptr<Driver> driver);

  template <typename Call>
  Result<OperationId> Launch(Call operation, Notify notify) {
    if (!driver_) return EndpointClosed();
    LazyTime now(domain_->platform());
    Result<OperationId> id = operation(*driver_, notify, now);
    if (driver_->has_work()) driver_->Flush(now());
    if (now.known() || ++launches_ % kLaunchesPerLook == 0) domain_->ProgressIfOverdue(now());
    return id;
  }
  void FlushIfDue();
  void Forsake(RequestState& request);
  void AwaitClose(DomainCore::Lock& lock, std::optional<Duration> timeout);

  const std::shared_ptr<DomainCore> domain_;
  const std::shared_ptr<QueueCore> queue_;
  // It has its own lock, so that a log callback or a transport can ask for it.
  mutable std::mutex address_mutex_;
  Address address_;
  const size_t max_unread_;

  std::unique_ptr<Driver> driver_;  // Null once closed.
  Pool<RequestState> requests_;
  List<RequestState, Refused> refused_;  // One-sided, and not seen.
  unsigned launches_ = 0;
  Counters final_counters_;
  // Made in advance, for a close that has no memory to make it with.
  Status close_outcome_{StatusCode::kSystem, "out of memory"};
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_ENDPOINT_CORE_H_
