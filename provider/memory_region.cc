#include "provider/memory_region.h"

#include <sys/uio.h>

#include <memory>

#include "provider/errors.h"
#include "provider/info.h"

namespace holdfast::provider {

MemoryRegion::MemoryRegion(Domain& domain, const fi_mr_attr& attributes)
    : Object(FI_CLASS_MR, attributes.context), domain_(domain) {
  key = attributes.requested_key;
}

int MemoryRegion::Open(fid_t domain, const fi_mr_attr* attributes, uint64_t flags, fid_mr** out) {
  if (attributes == nullptr || attributes->iov_count > kRegionIovLimit) return -FI_EINVAL;
  if ((flags & ~FI_RMA_EVENT) != 0) return -FI_EBADFLAGS;
  auto& parent = ObjectOf<Domain>(domain);
  std::unique_ptr<MemoryRegion> region(new MemoryRegion(parent, *attributes));
  const iovec memory = attributes->iov_count > 0 ? *attributes->mr_iov : iovec{};
  const RegionOptions options{
      (attributes->access & FI_REMOTE_READ) != 0, (attributes->access & FI_REMOTE_WRITE) != 0,
      parent.chooses_keys() ? std::nullopt : std::optional(RegionKey{attributes->requested_key}),
      parent.uses_addresses() ? reinterpret_cast<uintptr_t>(memory.iov_base) : 0};
  if (options.readable || options.writable) {
    const Dispatcher::Lock lock = parent.dispatcher().Enter();
    if (options.key && parent.regions().contains(*options.key)) return -FI_ENOKEY;
    Result<Region> registered = parent.core().Register(memory.iov_base, memory.iov_len, options);
    if (!registered.ok()) return -ErrorOf(registered.status());
    region->key = static_cast<uint64_t>(registered->key());
    parent.regions()[registered->key()] = region.get();
    region->region_ = *std::move(registered);
  }
  *out = region.release();
  return 0;
}

int MemoryRegion::Bind(fid_t other, uint64_t flags) {
  if (other->fclass == FI_CLASS_EP) return 0;  // It serves every endpoint of its domain anyway.
  if (other->fclass != FI_CLASS_CNTR) return -FI_EINVAL;
  if (flags != FI_REMOTE_WRITE) return -FI_EBADFLAGS;
  auto& counter = ObjectOf<Counter>(other);
  if (&counter.domain() != &*domain_) return -FI_EDOMAIN;
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  if (counter_) return -FI_EINVAL;
  counter_ = Ref(counter);
  return 0;
}

int MemoryRegion::Finish() {
  if (!region_) return 0;
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  region_->Deregister();
  // Or a later region with its key would count its writes.
  domain_->dispatcher().DrainBeforeClose();
  domain_->regions().erase(region_->key());
  return 0;
}

fi_ops_mr* MemoryRegion::Registration() {
  static constexpr auto kParts = [](fid_t domain, const iovec* parts, size_t count, uint64_t access,
                                    uint64_t offset, uint64_t requested_key, uint64_t flags,
                                    fid_mr** out, void* context) {
    const fi_mr_attr attributes{parts, count, access, offset, requested_key, context};
    return kGuarded<Open>(domain, &attributes, flags, out);
  };
  static constexpr auto kBuffer = [](fid_t domain, const void* buffer, size_t size, auto... rest) {
    const iovec part{const_cast<void*>(buffer), size};
    return kParts(domain, &part, 1, rest...);
  };
  static fi_ops_mr table{
      .size = sizeof table, .reg = kBuffer, .regv = kParts, .regattr = kGuarded<Open>};
  return &table;
}

}  // namespace holdfast::provider
