#ifndef HOLDFAST_TRANSPORTS_SHARED_MEMORY_H_
#define HOLDFAST_TRANSPORTS_SHARED_MEMORY_H_

#include <cstdint>
#include <memory>

#include "holdfast/transport.h"

namespace holdfast {

// Those of any local port, its descriptors aside.
Transport::Properties LocalProperties(const Locator& locator);

// The local port: a ring to and one from each peer on its host that the endpoint talks to. `seed`
// must be random. Null if the system does not allow it.
//
// Where a ring cannot be had, or is full, datagrams are lost, and the rails above turn to the
// network as they would for any other dead link.
std::shared_ptr<Transport> OpenLocalTransport(uint64_t seed);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_SHARED_MEMORY_H_
