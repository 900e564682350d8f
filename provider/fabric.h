#ifndef HOLDFAST_PROVIDER_FABRIC_H_
#define HOLDFAST_PROVIDER_FABRIC_H_

#include <rdma/fabric.h>

#include "provider/object.h"

namespace holdfast::provider {

// A fid_fabric. It opens domains and event queues, and holds nothing itself.
class Fabric final : public Object<fid_fabric> {
 public:
  static int Open(fi_fabric_attr* attributes, fid_fabric** out, void* context);

  // Whether the program was written for this version of libfabric or a later one.
  bool Speaks(uint32_t major, uint32_t minor) const {
    return api_version >= FI_VERSION(major, minor);
  }

 private:
  explicit Fabric(void* context);
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_FABRIC_H_
