#ifndef HOLDFAST_TRANSPORTS_LIBFABRIC_H_
#define HOLDFAST_TRANSPORTS_LIBFABRIC_H_

#include <memory>
#include <string>
#include <string_view>

#include "holdfast/status.h"
#include "holdfast/transport.h"
#include "transports/bindings.h"

namespace holdfast {

// A datagram endpoint (FI_EP_DGRAM) of the libfabric provider named.
//
// It asks for no more than udp, verbs and efa all offer: every datagram lies in registered memory
// behind the provider's prefix, and it uses no inject, source address or selective completion.
// Providers with IP addresses listen at `binding`; others on the device with its index.
Result<std::shared_ptr<Transport>> OpenLibfabricTransport(const std::string& provider,
                                                          const Binding& binding);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_LIBFABRIC_H_
