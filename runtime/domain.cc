#include "holdfast/domain.h"

#include <algorithm>

#include "runtime/domain_core.h"
#include "runtime/endpoint_core.h"
#include "runtime/queue_core.h"

namespace holdfast {

Result<Domain> Domain::Open(const DomainOptions& options) {
  Result<std::unique_ptr<Platform>> platform = OpenSystemPlatform();
  if (!platform.ok()) return platform.status();
  Result<std::shared_ptr<DomainCore>> core = DomainCore::Open(options, *std::move(platform));
  if (!core.ok()) return core.status();
  return Domain(*std::move(core));
}

CompletionQueue Domain::OpenQueue() {
  return CompletionQueue(ShareUnlessInherited(new QueueCore(core_)));
}

Result<Endpoint> Domain::OpenEndpoint(const EndpointOptions& options,
                                      const std::optional<CompletionQueue>& queue) {
  Result<std::shared_ptr<EndpointCore>> endpoint =
      EndpointCore::Open(core_, options, queue ? queue->core_ : nullptr);
  if (!endpoint.ok()) return endpoint.status();
  return Endpoint(*std::move(endpoint));
}

Result<Region> Domain::Register(void* memory, size_t size, const RegionOptions& options) {
  const Result<RegionKey> key = core_->Register(memory, size, options);
  if (!key.ok()) return key.status();
  return Region(core_, *key);
}

void Region::Deregister() {
  if (domain_) std::exchange(domain_, nullptr)->Deregister(key_);
}

Duration Domain::Poll() {
  if (core_->inherited()) return kForever;
  return core_->Enter([&](DomainCore::Lock&) {
    const Time now = core_->platform().Now();
    core_->Progress(now);
    const Time deadline = core_->Deadline(now);
    return deadline == kNever ? kForever : std::max(deadline - now, Duration::zero());
  });
}

}  // namespace holdfast
