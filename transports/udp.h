#ifndef HOLDFAST_TRANSPORTS_UDP_H_
#define HOLDFAST_TRANSPORTS_UDP_H_

#include <memory>
#include <string_view>

#include "holdfast/status.h"
#include "holdfast/transport.h"

namespace holdfast {

// One UDP socket, IPv4 or IPv6, at `bind` (as in EndpointOptions).
//
// A burst is one segmentation-offload send, and arrives as few as one receive-offload read. Where
// the kernel or an interface refuses offload, at any time, it sends datagram by datagram for a
// while. Any other refusal loses the datagrams and is reported as an event, as are ICMP errors.
Result<std::shared_ptr<Transport>> OpenUdpTransport(std::string_view bind);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_UDP_H_
