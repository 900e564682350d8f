#include "transports/offloads.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "process/descriptor.h"
#include "transports/udp_options.h"

namespace holdfast {

Offloads OffloadsOf(const std::string& interface) {
  const Descriptor probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto kernel_has = [&](int option) {
    const int off = 0;
    return setsockopt(probe.get(), SOL_UDP, option, &off, sizeof off) == 0;
  };
  const auto device_has = [&](uint32_t command) {
    ethtool_value value{command};
    ifreq request{};
    interface.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = reinterpret_cast<char*>(&value);
    return ioctl(probe.get(), SIOCETHTOOL, &request) == 0 ? std::optional(value.data != 0)
                                                          : std::nullopt;
  };
  const bool segments = HasUdpOption(probe.get(), kUdpSegment);
  return {segments, segments && kernel_has(kUdpGro), device_has(ETHTOOL_GTXCSUM),
          device_has(ETHTOOL_GGRO)};
}

}  // namespace holdfast
