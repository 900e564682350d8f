#ifndef HOLDFAST_PROVIDER_DOMAIN_H_
#define HOLDFAST_PROVIDER_DOMAIN_H_

#include <rdma/fi_domain.h>

#include "base/hash_map.h"
#include "holdfast/domain.h"
#include "provider/auto_progress.h"
#include "provider/dispatcher.h"
#include "provider/event_queue.h"
#include "provider/fabric.h"
#include "provider/names.h"
#include "provider/object.h"
#include "provider/wait_object.h"

namespace holdfast::provider {

class MemoryRegion;

// A fid_domain, which is one holdfast domain. One lock covers it and all that is opened in it,
// which meets every threading level.
class Domain final : public Object<fid_domain> {
 public:
  static int Open(fid_fabric* fabric, fi_info* info, fid_domain** out, void* context);

  const Fabric& fabric() const { return *fabric_; }
  holdfast::Domain& core() { return core_; }
  Dispatcher& dispatcher() { return dispatcher_; }
  const Names& names() const { return names_; }
  AutoProgress& auto_progress() { return auto_progress_; }

  // How regions are addressed and who chooses their keys, by the mr_mode that it was opened with.
  bool uses_addresses() const { return (registration_ & (FI_MR_BASIC | FI_MR_VIRT_ADDR)) != 0; }
  bool chooses_keys() const { return (registration_ & (FI_MR_BASIC | FI_MR_PROV_KEY)) != 0; }

  // Those that peers can use. These need the lock.
  HashMap<RegionKey, MemoryRegion*>& regions() { return regions_; }
  void CountWrite(RegionKey key) const;

  // Opens the wait object of a queue or counter, so that it also tells of completions that have yet
  // to be dispatched.
  int OpenWaitObject(fi_wait_obj kind, WaitObject& wait_object);

 private:
  Domain(Fabric& fabric, holdfast::Domain core, const fi_info& info, void* context);
  int Bind(fid_t other, uint64_t flags) override;

  Ref<Fabric> fabric_;
  Ref<EventQueue> events_;
  holdfast::Domain core_;
  int registration_;
  Names names_;
  Dispatcher dispatcher_;
  HashMap<RegionKey, MemoryRegion*> regions_;
  AutoProgress auto_progress_{dispatcher_};
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_DOMAIN_H_
