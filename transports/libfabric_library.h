#ifndef HOLDFAST_TRANSPORTS_LIBFABRIC_LIBRARY_H_
#define HOLDFAST_TRANSPORTS_LIBFABRIC_LIBRARY_H_

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <memory>
#include <string>

#include "holdfast/status.h"

namespace holdfast {

// The few functions of libfabric that are not inline. It is loaded only when it is used, since on
// many clusters it comes with an MPI module and is otherwise absent.
//
// These are the library's newest versions of them, whatever the headers' age. That is safe while
// every fi_info is allocated by the library, since libfabric only ever appends fields.
struct LibfabricLibrary {
  using Info = std::unique_ptr<fi_info, decltype(&fi_freeinfo)>;

  // By default, the one that the process already has. It is never unloaded.
  static Result<LibfabricLibrary> Load(const std::string& file = "libfabric.so.1");

  // Of null, it makes an empty one.
  Info Copy(const fi_info* info) const { return {dupinfo(info), freeinfo}; }

  decltype(&fi_version) version;
  decltype(&fi_getinfo) getinfo;
  decltype(&fi_dupinfo) dupinfo;
  decltype(&fi_freeinfo) freeinfo;
  decltype(&fi_fabric) fabric;
  decltype(&fi_strerror) strerror;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_LIBFABRIC_LIBRARY_H_
