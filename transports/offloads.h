#ifndef HOLDFAST_TRANSPORTS_OFFLOADS_H_
#define HOLDFAST_TRANSPORTS_OFFLOADS_H_

#include <optional>
#include <string>

namespace holdfast {

// What spares the processor a pass through the network stack for each datagram.
struct Offloads {
  bool kernel_sends = false;     // UDP_SEGMENT.
  bool kernel_receives = false;  // UDP_GRO.
  // These two are empty if the device does not say. Without the first, older kernels refuse
  // UDP_SEGMENT on it.
  std::optional<bool> device_checksums;
  std::optional<bool> device_merges;  // Generic receive offload.
};

Offloads OffloadsOf(const std::string& interface);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_OFFLOADS_H_
