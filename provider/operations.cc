#include "provider/operations.h"

namespace holdfast::provider {

void Operations::Destroy(Operation& operation) {
  if (operation.indexed) by_context_.erase(*operation.indexed);
  pool_.Destroy(operation);
}

Operations::Operation* Operations::Find(void* context, absl::FunctionRef<bool(Operation&)> accept) {
  while (Operation* operation = unindexed_.front()) {
    operation->indexed = by_context_.emplace(operation->context, operation);
    unindexed_.Remove(*operation);
  }
  for (auto [at, end] = by_context_.equal_range(context); at != end; ++at) {
    if (accept(*at->second)) return at->second;
  }
  return nullptr;
}

}  // namespace holdfast::provider
