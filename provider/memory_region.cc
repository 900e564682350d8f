#include "provider/memory_region.h"

#include <sys/uio.h>

#include "provider/info.h"

namespace holdfast::provider {

MemoryRegion::MemoryRegion(Domain& domain, const fi_mr_attr& attributes)
    : Object(FI_CLASS_MR, attributes.context), domain_(domain) {
  key = attributes.requested_key;
}

int MemoryRegion::Open(fid_t domain, const fi_mr_attr* attributes, uint64_t flags, fid_mr** out) {
  if (attributes == nullptr || attributes->iov_count > kRegionIovLimit) return -FI_EINVAL;
  if (flags != 0) return -FI_EBADFLAGS;
  *out = new MemoryRegion(ObjectOf<Domain>(domain), *attributes);
  return 0;
}

fi_ops_mr* MemoryRegion::Registration() {
  static constexpr auto kParts = [](fid_t domain, const iovec* parts, size_t count, uint64_t access,
                                    uint64_t offset, uint64_t requested_key, uint64_t flags,
                                    fid_mr** out, void* context) {
    const fi_mr_attr attributes{parts, count, access, offset, requested_key, context};
    return Open(domain, &attributes, flags, out);
  };
  static constexpr auto kBuffer = [](fid_t domain, const void* buffer, size_t size, auto... rest) {
    const iovec part{const_cast<void*>(buffer), size};
    return kParts(domain, &part, 1, rest...);
  };
  static fi_ops_mr table{.size = sizeof table, .reg = kBuffer, .regv = kParts, .regattr = Open};
  return &table;
}

}  // namespace holdfast::provider
