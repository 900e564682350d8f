#ifndef HOLDFAST_WIRE_INSPECTOR_H_
#define HOLDFAST_WIRE_INSPECTOR_H_

#include <cstdint>
#include <string>

#include "holdfast/transport.h"

namespace holdfast {

// Says what a datagram is, for those that stand between an engine and its transports. They do not
// read its bytes themselves, since only the engine can be sure to know how they are protected.
class DatagramInspector {
 public:
  // Each is of datagram `index` of the burst.

  // Bits of DatagramKind. None if it is damaged.
  virtual uint32_t Kinds(const Burst& burst, size_t index, bool outgoing) const = 0;
  // As much as is known of its receiver, or if it is not `outgoing` of its sender.
  virtual Address Peer(const Burst& burst, size_t index, bool outgoing) const = 0;
  // As DescribeDatagram().
  virtual std::string Text(const Burst& burst, size_t index, bool outgoing) const = 0;

 protected:
  ~DatagramInspector() = default;
};

}  // namespace holdfast

#endif  // HOLDFAST_WIRE_INSPECTOR_H_
