#ifndef HOLDFAST_PROVIDER_RMA_CALLS_H_
#define HOLDFAST_PROVIDER_RMA_CALLS_H_

#include <rdma/fi_endpoint.h>

namespace holdfast::provider {

// Sets an endpoint's tables of RMA and atomic calls.
void SetRmaCalls(fid_ep& endpoint);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_RMA_CALLS_H_
