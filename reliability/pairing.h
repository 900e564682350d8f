// Which of this endpoint's interfaces to pair with which of a peer's.

#ifndef HOLDFAST_RELIABILITY_PAIRING_H_
#define HOLDFAST_RELIABILITY_PAIRING_H_

#include <span>
#include <vector>

#include "holdfast/transport.h"
#include "wire/packet.h"

namespace holdfast {

struct Pairing {
  wire::RailId id;
  bool spare = false;  // To be tried only when the others do not answer.
};

// All but the local one, which comes last if there is one.
std::span<const Locator> NetworkLocators(std::span<const Locator> locators);

// The pairs that may lead to the peer; only trying them can tell.
//
// A remote locator pairs with the interfaces on its subnet, or with any if there is none. Just
// enough pairs to give every end one, spread evenly, come first, and the rest are spare. An address
// that both sides have, such as a container bridge's, leads back here and is left out, unless the
// peer has no other: then it is on this host, and all but one pair are spare. Beside shared memory,
// all others are spare.
std::vector<Pairing> PairInterfaces(std::span<const Transport::Properties> interfaces,
                                    std::span<const Locator> remotes);

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_PAIRING_H_
