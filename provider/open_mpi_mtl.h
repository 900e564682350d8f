// Makes up for two faults in the mtl/ofi of Open MPI 4.1.0 to 4.1.8. They show on every libfabric
// provider but not on Open MPI's own TCP, and no setting avoids them. So a program that works would
// fail once moved to holdfast.
//
// - It leaves a send request's type and communicator uninitialised, and MPI_Cancel crashes on them.
//   A send's context lies within that request, which lets the provider set the fields.
// - MPI_Mrecv does not acknowledge a synchronous send, which then never completes. The provider
//   sends the acknowledgement.

#ifndef HOLDFAST_PROVIDER_OPEN_MPI_MTL_H_
#define HOLDFAST_PROVIDER_OPEN_MPI_MTL_H_

#include <cstddef>
#include <optional>

#include "holdfast/message.h"

namespace holdfast::provider {

// Whether `caller`, the return address of fi_endpoint(), is in the mtl/ofi of Open MPI 4.1.
bool IsOpenMpi41Mtl(const void* caller);

// Sets the two fields, in the request around `context`. It does nothing unless that request's own
// record of the message's size is where it is expected.
void CompleteOpenMpiSendRequest(void* context, size_t size);

// The tag of the empty message that its sender awaits, if `message` is a synchronous send.
std::optional<Tag> OpenMpiAcknowledgement(const MessageInfo& message);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_OPEN_MPI_MTL_H_
