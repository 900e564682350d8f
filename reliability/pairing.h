// Which of this endpoint's interfaces to pair with which of a peer's.

#ifndef HOLDFAST_RELIABILITY_PAIRING_H_
#define HOLDFAST_RELIABILITY_PAIRING_H_

#include <cstdint>
#include <span>
#include <vector>

#include "reliability/own_interfaces.h"
#include "wire/rail_id.h"

namespace holdfast {

struct Pairing {
  enum class Rank : uint8_t {
    kLikely,
    kSpare,       // It is tried only when the likely ones do not answer.
    kLastResort,  // It is tried later still, and left as soon as another works.
  };

  wire::RailId id;
  Rank rank = Rank::kLikely;
};

// Other source ports take sockets, which a last resort is not worth.
inline uint8_t SourcePortsFor(const OwnInterface& interface, Pairing::Rank rank) {
  return rank == Pairing::Rank::kLastResort ? 1 : interface.outlets;
}

// The pairs that may lead to the peer, the likeliest first; only trying them can tell.
//
// A remote locator pairs with the interfaces that have the longest route to it. Just enough pairs
// to give every end one, spread evenly, are likely, and the rest are spare. A device is given
// likely pairs in only one family. An address that both sides have, such as a container bridge's,
// leads back here and is left out, unless the peer is on this host: then one pair is enough.
std::vector<Pairing> PairNetworkInterfaces(std::span<const OwnInterface> interfaces,
                                           std::span<const Locator> remotes);
// The same with shared memory, beside which no other pair is likely.
std::vector<Pairing> PairInterfaces(std::span<const OwnInterface> interfaces,
                                    std::span<const Locator> remotes);

// Whether the way from the interface to `remote` is through a router.
bool IsRouted(const OwnInterface& interface, const Locator& remote);

// Whether the peer has no network address but those that this host has, or had.
bool IsOnThisHost(std::span<const OwnInterface> interfaces, std::span<const Locator> remotes);

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_PAIRING_H_
