#ifndef HOLDFAST_TRANSPORTS_SHARED_MEMORY_H_
#define HOLDFAST_TRANSPORTS_SHARED_MEMORY_H_

#include <memory>

#include "reliability/local_port.h"
#include "transports/local_host.h"

namespace holdfast {

// The interface named "shm": it reads the host's queue for this endpoint, and writes to its peers'.
std::shared_ptr<LocalPort> MakeLocalPort(std::unique_ptr<LocalHost> host);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_SHARED_MEMORY_H_
