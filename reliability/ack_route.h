#ifndef HOLDFAST_RELIABILITY_ACK_ROUTE_H_
#define HOLDFAST_RELIABILITY_ACK_ROUTE_H_

#include <utility>

#include "base/subnet.h"
#include "holdfast/address.h"
#include "reliability/route.h"
#include "wire/packet.h"

namespace holdfast {

// Where one rail's next ack goes: to the peer's locator, or to the alternate source port that the
// peer sent from. Acks of data that is spread over several paths go back by those, so that no one
// slow or lossy route carries them all.
class AckRoute {
 public:
  // Null unless it goes back the way that sprayed data came.
  const Route* retraced() const { return retraces_ ? &sprayed_from_ : nullptr; }
  // Null unless the peer is trying other source ports.
  const Locator* alternate() const { return to_alternate_ ? &alternate_ : nullptr; }

  // `peer` is its usual locator. True if it has tried yet another source port.
  bool OnElicited(const wire::PacketHeader& header, const Route& from, const Locator& peer,
                  bool ping) {
    if (fixed_ && (!ping || header.sprayed)) return false;
    if (header.sprayed) {
      to_alternate_ = header.alternate_port && alternate_ != Locator();
      if (!ping &&
          (from.remote != sprayed_from_.remote || from.source_port != sprayed_from_.source_port)) {
        sprayed_from_ = from;
        retraces_ = SameHostAddress(from.remote, peer);
      }
      return false;
    }
    retraces_ = false;
    fixed_ = ping;
    to_alternate_ = header.alternate_port && from.remote.kind() == peer.kind();
    return to_alternate_ && std::exchange(alternate_, from.remote) != from.remote;
  }
  void OnSent() { fixed_ = retraces_ = false; }

 private:
  Locator alternate_;     // The peer's latest alternate source port.
  Route sprayed_from_{};  // The way that its latest sprayed data came.
  bool retraces_ = false;
  bool to_alternate_ = false;
  bool fixed_ = false;  // A ping's ack is pending, and must go where it came from.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_ACK_ROUTE_H_
