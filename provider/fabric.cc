#include "provider/fabric.h"

#include <span>

#include "provider/completion_queue.h"
#include "provider/counter.h"
#include "provider/domain.h"
#include "provider/event_queue.h"

namespace holdfast::provider {
namespace {

// Whether it is safe to sleep on the object's descriptor.
int TryWaitOn(fid_t object) {
  switch (object->fclass) {
    case FI_CLASS_CQ:
      return ObjectOf<CompletionQueue>(object).TryWait();
    case FI_CLASS_CNTR:
      return ObjectOf<Counter>(object).TryWait();
    case FI_CLASS_EQ:
      return ObjectOf<EventQueue>(object).TryWait();
    default:
      return -FI_EINVAL;
  }
}

int TryWait(fid_fabric* /*fabric*/, fid_t* objects, int count) {
  for (fid_t object : std::span(objects, count)) {
    if (const int result = TryWaitOn(object); result != 0) return result;
  }
  return 0;
}

}  // namespace

Fabric::Fabric(void* context) : Object(FI_CLASS_FABRIC, context) {
  static fi_ops_fabric table{.size = sizeof table,
                             .domain = kGuarded<Domain::Open>,
                             .passive_ep = kNotImplemented,
                             .eq_open = kGuarded<EventQueue::Open>,
                             .wait_open = kNotImplemented,
                             .trywait = kGuarded<TryWait>,
                             .domain2 = kNotImplemented};
  ops = &table;
}

int Fabric::Open(fi_fabric_attr* /*attributes*/, fid_fabric** out, void* context) {
  *out = new Fabric(context);
  return 0;
}

}  // namespace holdfast::provider
