#ifndef HOLDFAST_PROVIDER_LIBFABRIC_H_
#define HOLDFAST_PROVIDER_LIBFABRIC_H_

#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

#include <memory>

namespace holdfast::provider {

// The little that the provider needs of libfabric itself. It is not linked with it, since MPICH may
// have a copy built in whose functions are hidden, and the host then may have no other.

struct FreeInfo {
  void operator()(fi_info* info) const;
};
using OwnedInfo = std::unique_ptr<fi_info, FreeInfo>;
// As fi_allocinfo() of any version would make it, for that version's fi_freeinfo().
OwnedInfo NewInfo();

// For `fi_info -e`.
void DefineParameter(const fi_provider& provider, const char* name, const char* help,
                     const char* fallback);
const char* ErrorText(int error);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_LIBFABRIC_H_
