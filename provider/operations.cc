#include "provider/operations.h"

namespace holdfast::provider {

Operations::Operation& Operations::Create(void* context, uint64_t flags, void* buffer) {
  if (spare_.empty()) spare_.emplace_back();
  Operation& operation = spare_.front() = Operation();
  operation.context = context;
  operation.flags = flags;
  operation.buffer = buffer;
  operation.owner = &owner_;
  operation.place = spare_.begin();
  unindexed_.splice(unindexed_.end(), spare_, operation.place);
  return operation;
}

void Operations::Destroy(Operation& operation) {
  if (operation.indexed) by_context_.erase(*operation.indexed);
  spare_.splice(spare_.begin(), operation.indexed ? indexed_ : unindexed_, operation.place);
}

Operations::Operation* Operations::Find(void* context, absl::FunctionRef<bool(Operation&)> accept) {
  for (Operation& operation : unindexed_) {
    operation.indexed = by_context_.emplace(operation.context, &operation);
  }
  indexed_.splice(indexed_.end(), unindexed_);
  for (auto [at, end] = by_context_.equal_range(context); at != end; ++at) {
    if (accept(*at->second)) return at->second;
  }
  return nullptr;
}

}  // namespace holdfast::provider
