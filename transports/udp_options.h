#ifndef HOLDFAST_TRANSPORTS_UDP_OPTIONS_H_
#define HOLDFAST_TRANSPORTS_UDP_OPTIONS_H_

#include <netinet/udp.h>

namespace holdfast {

// Socket options of Linux 4.18 and 5.0, which the headers of glibc 2.28 lack.
inline constexpr int kUdpSegment = 103;
inline constexpr int kUdpGro = 104;

#ifdef UDP_GRO
static_assert(kUdpSegment == UDP_SEGMENT && kUdpGro == UDP_GRO);
#endif

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_UDP_OPTIONS_H_
