#ifndef HOLDFAST_TRANSPORTS_UDP_OPTIONS_H_
#define HOLDFAST_TRANSPORTS_UDP_OPTIONS_H_

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

namespace holdfast {

// Socket options of Linux 4.18 and 5.0, which the headers of glibc 2.28 lack.
inline constexpr int kUdpSegment = 103;
inline constexpr int kUdpGro = 104;

#ifdef UDP_GRO
static_assert(kUdpSegment == UDP_SEGMENT && kUdpGro == UDP_GRO);
#endif

// It reads the option, since gVisor lets any be set.
inline bool HasUdpOption(int socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket, IPPROTO_UDP, option, &value, &size) == 0;
}

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_UDP_OPTIONS_H_
