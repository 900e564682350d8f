#ifndef HOLDFAST_WIRE_DATAGRAM_TEXT_H_
#define HOLDFAST_WIRE_DATAGRAM_TEXT_H_

#include <string>

#include "wire/bytes.h"
#include "wire/packet.h"

namespace holdfast {

// One line on a datagram's fields, but for its connection id and any region's key. Its first word
// is "damaged", "encrypted", "reset", the type of a handshake packet, or the type of a packet's
// first frame. `unsealed` is as in Burst.
std::string DescribeDatagram(wire::Bytes datagram, bool unsealed = false);
std::string DescribePacket(const wire::Packet& packet);

}  // namespace holdfast

#endif  // HOLDFAST_WIRE_DATAGRAM_TEXT_H_
