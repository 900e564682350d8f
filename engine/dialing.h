// Which routes a peer's hellos and confirms take. The peer must have a dialer.

#ifndef HOLDFAST_ENGINE_DIALING_H_
#define HOLDFAST_ENGINE_DIALING_H_

#include "engine/peer.h"
#include "reliability/handshake.h"
#include "reliability/outbox.h"

namespace holdfast {

// Sends the next try on every rail that is likely to work, since any one may be dead. Later tries
// add the unlikely rails, and go round the outlets.
void Dial(Peer& peer, const Identity& self, Outboxes& outboxes, Time now);

// The peer is not at `remote`. True if that is now known of every locator that it is likely to be
// at.
[[nodiscard]] bool RefuseDial(Peer& peer, const Identity& self, const Locator& remote);

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_DIALING_H_
