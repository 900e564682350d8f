#ifndef HOLDFAST_TRANSPORTS_UDP_H_
#define HOLDFAST_TRANSPORTS_UDP_H_

#include <memory>

#include "holdfast/status.h"
#include "holdfast/transport.h"
#include "transports/bindings.h"

namespace holdfast {

// A UDP port, IPv4 or IPv6, with further source ports to try when a flow stalls.
Result<std::shared_ptr<Transport>> OpenUdpTransport(const Binding& binding);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_UDP_H_
