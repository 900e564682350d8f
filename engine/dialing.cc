#include "engine/dialing.h"

#include <algorithm>

#include "reliability/pairing.h"

namespace holdfast {
namespace {

constexpr int kTriesBeforeSpares = 4;    // About 4 ms.
constexpr int kTriesBeforeOutlets = 10;  // About 60 ms.

}  // namespace

void Dial(Peer& peer, const Identity& self, Outboxes& outboxes, Time now) {
  Dialer& dialer = *peer.link->dialer;
  const int tries = dialer.tries();
  const wire::Signal signal = dialer.Try(self, peer.address.incarnation, now);
  const auto send = [&](wire::RailId rail) {
    const int outlet = std::max(tries - kTriesBeforeOutlets, 0) % self.ports[rail.from].outlets;
    outboxes.Add({peer.address.locators[rail.to], rail.from, static_cast<uint8_t>(outlet)}, signal);
  };
  const bool early = tries < kTriesBeforeSpares;
  if (dialer.challenge()) send(dialer.rail());
  if (dialer.challenge() && early) return;
  for (const Pairing& pairing : PairPorts(self.ports, peer.address.locators)) {
    if (!(pairing.spare && early) && !(dialer.challenge() && pairing.id == dialer.rail()))
      send(pairing.id);
  }
}

bool RefuseDial(Peer& peer, const Identity& self, const Locator& remote) {
  Dialer& dialer = *peer.link->dialer;
  const std::vector<Locator>& locators = peer.address.locators;
  const auto found = std::find(locators.begin(), locators.end(), remote);
  // An endpoint that listens on every interface may answer from another address.
  if (found == locators.end()) return locators.size() == 1;
  dialer.OnRefused(found - locators.begin());
  const std::vector<Pairing> pairings = PairPorts(self.ports, locators);
  return std::all_of(pairings.begin(), pairings.end(), [&](const Pairing& pairing) {
    return pairing.spare || dialer.refused(pairing.id.to);
  });
}

}  // namespace holdfast
