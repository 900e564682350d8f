#ifndef HOLDFAST_RELIABILITY_ROUTE_H_
#define HOLDFAST_RELIABILITY_ROUTE_H_

#include <cstdint>

#include "holdfast/address.h"
#include "holdfast/transport.h"

namespace holdfast {

// Where one datagram goes, or came from. An interface is one of this endpoint's transports.
struct Route {
  friend bool operator==(const Route&, const Route&) = default;

  Locator remote;
  uint8_t interface = 0;
  uint8_t source_port = 0;
  Ecn ecn = Ecn::kNone;  // Of one that came.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_ROUTE_H_
