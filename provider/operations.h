#ifndef HOLDFAST_PROVIDER_OPERATIONS_H_
#define HOLDFAST_PROVIDER_OPERATIONS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "absl/functional/function_ref.h"
#include "base/list.h"
#include "base/pool.h"
#include "holdfast/message.h"
#include "order/steering.h"
#include "provider/dispatcher.h"

namespace holdfast::provider {

// The operations that one endpoint has posted and not yet reported, by the program's context.
//
// Only fi_cancel() looks one up, so they are indexed when it is called and not when they are
// posted. Records are reused; holdfast's limit on operations bounds them.
class Operations {
 public:
  struct Operation;
  class Owner {
   public:
    virtual void OnCompletion(Operation& operation, const Completion& completion) = 0;

   protected:
    ~Owner() = default;
  };

  struct Operation final : Handler, ListNode<Operation> {
    void Handle(const Completion& completion) override { owner->OnCompletion(*this, completion); }

    void* context = nullptr;
    uint64_t flags = 0;  // As posted, with FI_SEND or FI_RECV, and FI_MSG or FI_TAGGED.
    void* buffer = nullptr;
    OperationId id{};
    order::Steering::Ticket ticket;
    bool cancelled = false;
    bool stranded = false;  // A receive that holdfast does not have, and only fi_cancel() can end.

    Owner* owner = nullptr;
    std::optional<std::multimap<void*, Operation*>::iterator> indexed;
  };

  explicit Operations(Owner& owner) : owner_(owner) {}

  Operation& Create(void* context, uint64_t flags, void* buffer) {
    Operation& operation = pool_.Create();
    operation.context = context;
    operation.flags = flags;
    operation.buffer = buffer;
    operation.owner = &owner_;
    unindexed_.PushBack(operation);
    return operation;
  }
  void Destroy(Operation& operation);
  // The oldest with this context for which `accept` is true, or null.
  Operation* Find(void* context, absl::FunctionRef<bool(Operation&)> accept);

 private:
  Owner& owner_;
  List<Operation, Operation> unindexed_;
  Pool<Operation> pool_;
  std::multimap<void*, Operation*> by_context_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_OPERATIONS_H_
