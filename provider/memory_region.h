#ifndef HOLDFAST_PROVIDER_MEMORY_REGION_H_
#define HOLDFAST_PROVIDER_MEMORY_REGION_H_

#include <rdma/fi_domain.h>

#include "provider/domain.h"
#include "provider/object.h"

namespace holdfast::provider {

// A fid_mr. Local buffers need no registration, but programs written for other providers make one.
class MemoryRegion final : public Object<fid_mr> {
 public:
  // A domain's table for fi_mr_reg() and its variants.
  static fi_ops_mr* Registration();

 private:
  MemoryRegion(Domain& domain, const fi_mr_attr& attributes);
  static int Open(fid_t domain, const fi_mr_attr* attributes, uint64_t flags, fid_mr** out);

  Ref<Domain> domain_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_MEMORY_REGION_H_
