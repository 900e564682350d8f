#ifndef HOLDFAST_PROVIDER_COLLECTIVE_CALLS_H_
#define HOLDFAST_PROVIDER_COLLECTIVE_CALLS_H_

#include <rdma/fi_collective.h>

namespace holdfast::provider {

// Fills in the endpoint's table for fi_collective(3).
void SetCollectiveCalls(fid_ep& endpoint);

// fi_query_collective().
int QueryCollective(fid_domain* domain, fi_collective_op kind, fi_collective_attr* attributes,
                    uint64_t flags);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_COLLECTIVE_CALLS_H_
