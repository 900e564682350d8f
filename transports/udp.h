#ifndef HOLDFAST_TRANSPORTS_UDP_H_
#define HOLDFAST_TRANSPORTS_UDP_H_

#include <memory>
#include <string_view>

#include "holdfast/status.h"
#include "holdfast/transport.h"

namespace holdfast {

// A UDP port, IPv4 or IPv6, at `bind` ("HOST:PORT").
Result<std::shared_ptr<Transport>> OpenUdpTransport(std::string_view bind);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_UDP_H_
