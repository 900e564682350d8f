#ifndef HOLDFAST_PROVIDER_GROUP_H_
#define HOLDFAST_PROVIDER_GROUP_H_

#include <rdma/fi_cm.h>

#include "provider/collectives.h"
#include "provider/dispatcher.h"
#include "provider/object.h"

namespace holdfast::provider {

// A fid_mc: the program's handle on one of an endpoint's groups. It keeps the endpoint open.
class Group final : public Object<fid_mc> {
 public:
  Group(Object<fid_ep>& endpoint, Dispatcher& dispatcher, Collectives& collectives,
        fi_addr_t address, void* context)
      : Object(FI_CLASS_MC, context),
        endpoint_(endpoint),
        dispatcher_(dispatcher),
        collectives_(collectives) {
    fi_addr = address;
  }

 private:
  int Finish() override {
    const Dispatcher::Lock lock = dispatcher_.Enter();
    collectives_.RemoveGroup(fi_addr);
    return 0;
  }

  Ref<Object<fid_ep>> endpoint_;
  Dispatcher& dispatcher_;
  Collectives& collectives_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_GROUP_H_
