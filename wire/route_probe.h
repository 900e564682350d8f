#ifndef HOLDFAST_WIRE_ROUTE_PROBE_H_
#define HOLDFAST_WIRE_ROUTE_PROBE_H_

#include <algorithm>
#include <array>
#include <cstddef>

#include "wire/bytes.h"

namespace holdfast::wire {

// What is sent with a small hop limit, to learn which router discards it. It has no packet number,
// so that it is never missed; and a peer that it reaches ignores it.
inline constexpr std::array kRouteProbe{std::byte{'H'}, std::byte{'F'}, std::byte{'R'},
                                        std::byte{'T'}};

// A router may have padded its quote.
inline bool IsRouteProbe(Bytes datagram) {
  return datagram.size() >= kRouteProbe.size() &&
         std::ranges::equal(datagram.first(kRouteProbe.size()), kRouteProbe);
}

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_ROUTE_PROBE_H_
