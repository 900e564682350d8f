#ifndef HOLDFAST_PROVIDER_TRANSFER_CALLS_H_
#define HOLDFAST_PROVIDER_TRANSFER_CALLS_H_

#include <rdma/fi_endpoint.h>

namespace holdfast::provider {

// Sets an endpoint's tables of calls for messages.
void SetTransferCalls(fid_ep& endpoint);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_TRANSFER_CALLS_H_
