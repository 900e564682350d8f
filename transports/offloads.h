#ifndef HOLDFAST_TRANSPORTS_OFFLOADS_H_
#define HOLDFAST_TRANSPORTS_OFFLOADS_H_

#include <string>

namespace holdfast {

// What spares the processor a pass through the network stack for each datagram.
struct Offloads {
  bool kernel_sends = false;     // UDP_SEGMENT.
  bool kernel_receives = false;  // UDP_GRO.
  bool device_checksums =
      false;                   // Without this, older kernels refuse UDP_SEGMENT on the interface.
  bool device_merges = false;  // Generic receive offload.
};

Offloads OffloadsOf(const std::string& interface);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_OFFLOADS_H_
