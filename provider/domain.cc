#include "provider/domain.h"

#include <utility>

#include "provider/address_vector.h"
#include "provider/atomic_types.h"
#include "provider/collective_calls.h"
#include "provider/completion_queue.h"
#include "provider/counter.h"
#include "provider/endpoint.h"
#include "provider/errors.h"
#include "provider/info.h"
#include "provider/memory_region.h"
#include "provider/poll_set.h"

namespace holdfast::provider {

Domain::Domain(Fabric& fabric, holdfast::Domain core, const fi_info& info, void* context)
    : Object(FI_CLASS_DOMAIN, context),
      fabric_(fabric),
      core_(std::move(core)),
      registration_(info.domain_attr != nullptr ? info.domain_attr->mr_mode : 0),
      names_(info.addr_format),
      dispatcher_(core_.OpenQueue()) {
  static fi_ops_domain table{.size = sizeof table,
                             .av_open = kGuarded<AddressVector::Open>,
                             .cq_open = kGuarded<CompletionQueue::Open>,
                             .endpoint = Endpoint::Open,
                             .scalable_ep = kNotImplemented,
                             .cntr_open = kGuarded<Counter::Open>,
                             .poll_open = kGuarded<PollSet::Open>,
                             .stx_ctx = kNotImplemented,
                             .srx_ctx = kNotImplemented,
                             .query_atomic = QueryAtomic,
                             .query_collective = QueryCollective,
                             .endpoint2 = kNotImplemented};
  ops = &table;
  mr = MemoryRegion::Registration();
}

int Domain::Open(fid_fabric* fabric, fi_info* info, fid_domain** out, void* context) {
  if (info == nullptr || (info->domain_attr != nullptr && !IsOurs(info->domain_attr->name))) {
    return -FI_EINVAL;
  }
  Result<holdfast::Domain> core = holdfast::Domain::Open();
  if (!core.ok()) return Complain(core.status());
  *out = new Domain(ObjectOf<Fabric>(fabric), *std::move(core), *info, context);
  return 0;
}

int Domain::Bind(fid_t other, uint64_t flags) {
  if (other->fclass != FI_CLASS_EQ) return -FI_EINVAL;
  if (flags != 0) return -FI_EBADFLAGS;  // FI_REG_MR: registration is never asynchronous.
  const Dispatcher::Lock lock = dispatcher_.Enter();
  events_ = Ref(ObjectOf<EventQueue>(other));
  return 0;
}

void Domain::CountWrite(RegionKey key) const {
  if (const auto found = regions_.find(key); found != regions_.end()) found->second->CountWrite();
}

int Domain::OpenWaitObject(fi_wait_obj kind, WaitObject& wait_object) {
  if (const int result = wait_object.Open(kind); result != 0 || kind != FI_WAIT_FD) return result;
  const Result<int> undispatched = dispatcher_.queue().Descriptor();
  return undispatched.ok() ? wait_object.Include(*undispatched) : Complain(undispatched.status());
}

}  // namespace holdfast::provider
