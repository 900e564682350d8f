#ifndef HOLDFAST_RUNTIME_QUEUE_CORE_H_
#define HOLDFAST_RUNTIME_QUEUE_CORE_H_

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "base/ring.h"
#include "operations/completion_sink.h"
#include "process/descriptor.h"
#include "runtime/domain_core.h"

namespace holdfast {

// Implements CompletionQueue. It never drops a completion: posts are refused while it is long.
class QueueCore final : public CompletionSink {
 public:
  explicit QueueCore(std::shared_ptr<DomainCore> domain) : domain_(std::move(domain)) {}

  const DomainCore* domain() const { return domain_.get(); }

  size_t Read(std::span<Completion> completions, Duration timeout);
  void Wake();
  void SetBacklog(size_t count);
  Result<int> OpenDescriptor();

  // These need the domain's lock.
  size_t unread() const override { return completions_.size() + backlog_; }
  void Deliver(Completion&& completion) override;
  bool has_descriptor() const { return readable_.valid(); }
  // Makes the descriptor readable.
  void Alert();

 private:
  const std::shared_ptr<DomainCore> domain_;
  Ring<Completion> completions_;
  Descriptor readable_;  // An eventfd, made when it is first asked for.
  size_t backlog_ = 0;
  bool woken_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_QUEUE_CORE_H_
