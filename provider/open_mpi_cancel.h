// Keeps MPI_Cancel of a send from crashing Open MPI 4.1.
//
// Its mtl/ofi leaves a send request's type and communicator uninitialised, and MPI_Cancel reads
// both before it does nothing. That crashes on every libfabric provider, from 4.1.0 to 4.1.8, but
// not on Open MPI's own TCP, and no setting avoids it. So a program that works would crash once
// moved to holdfast. A send's context lies within that request, which lets the provider set the
// fields.

#ifndef HOLDFAST_PROVIDER_OPEN_MPI_CANCEL_H_
#define HOLDFAST_PROVIDER_OPEN_MPI_CANCEL_H_

#include <cstddef>

namespace holdfast::provider {

// Whether `caller`, the return address of fi_endpoint(), is in the mtl/ofi of Open MPI 4.1.
bool IsOpenMpi41Mtl(const void* caller);

// Sets the two fields, in the request around `context`. It does nothing unless that request's own
// record of the message's size is where it is expected.
void CompleteOpenMpiSendRequest(void* context, size_t size);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_OPEN_MPI_CANCEL_H_
