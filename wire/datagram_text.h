#ifndef HOLDFAST_WIRE_DATAGRAM_TEXT_H_
#define HOLDFAST_WIRE_DATAGRAM_TEXT_H_

#include <string>

#include "wire/bytes.h"

namespace holdfast {

// One line on a datagram's fields. Its first word is "damaged", the type of a handshake packet, or
// the type of a packet's first frame. `unsealed` is as in Burst.
std::string DescribeDatagram(wire::Bytes datagram, bool unsealed = false);

}  // namespace holdfast

#endif  // HOLDFAST_WIRE_DATAGRAM_TEXT_H_
