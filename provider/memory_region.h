#ifndef HOLDFAST_PROVIDER_MEMORY_REGION_H_
#define HOLDFAST_PROVIDER_MEMORY_REGION_H_

#include <rdma/fi_domain.h>

#include <optional>

#include "holdfast/region.h"
#include "provider/counter.h"
#include "provider/domain.h"
#include "provider/object.h"

namespace holdfast::provider {

// A fid_mr. Its key is the one asked for, and peers address it by offset, unless the domain has
// basic registration. Local buffers need no
// registration, but programs written for other providers make one.
class MemoryRegion final : public Object<fid_mr> {
 public:
  // A domain's table for fi_mr_reg() and its variants.
  static fi_ops_mr* Registration();
  static int Open(fid_t domain, const fi_mr_attr* attributes, uint64_t flags, fid_mr** out);

  // Needs the domain's lock.
  void CountWrite() const {
    if (counter_) counter_->Count(/*succeeded=*/true);
  }

 private:
  MemoryRegion(Domain& domain, const fi_mr_attr& attributes);

  int Bind(fid_t other, uint64_t flags) override;
  // A region is enabled from the start.
  int Control(int command, void* /*argument*/) override {
    return command == FI_ENABLE ? 0 : -FI_ENOSYS;
  }
  int Finish() override;

  Ref<Domain> domain_;
  Ref<Counter> counter_;
  std::optional<Region> region_;  // Set if peers may use it.
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_MEMORY_REGION_H_
