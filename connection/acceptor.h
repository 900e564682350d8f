#ifndef HOLDFAST_CONNECTION_ACCEPTOR_H_
#define HOLDFAST_CONNECTION_ACCEPTOR_H_

#include <chrono>
#include <cstddef>

#include "base/rate_limit.h"
#include "connection/connection_table.h"
#include "connection/event_log.h"
#include "connection/handshake.h"
#include "connection/peer_directory.h"
#include "holdfast/counters.h"

namespace holdfast {

// The listener's side of the handshake: it answers what belongs to no connection yet, or any more.
//
// One who lacks the credential costs it a keyed hash at most, and now and then a refusal. When two
// endpoints' confirms cross, the attempt of the lower incarnation wins.
class Acceptor {
 public:
  // All outlive this.
  Acceptor(Handshaker& self, const ConnectionTable& table, PeerDirectory& directory, EventLog& log,
           Counters& counters)
      : self_(self), table_(table), directory_(directory), log_(log), counters_(counters) {}

  // For a hello or a confirm, and the datagram that it was read from.
  void OnRequest(const wire::HandshakePacket& packet, const wire::Verified& datagram,
                 const Route& from, Time now);
  // Answers with a reset, so that the sender fails too and nothing is delivered twice. The remote
  // end of the route is empty if the transport does not know it, as are the frames if the packet is
  // encrypted.
  void OnStrayPacket(const wire::Packet& packet, const Route& from, Time now);

  // From now on, only peers that we are dialing ourselves are accepted.
  void StopListening() { listening_ = false; }

 private:
  struct Request {
    const wire::HandshakePacket& packet;
    const Route& from;
    size_t size;
  };

  // Why the request is not for this endpoint, or may not have it; kNone if it is and may.
  wire::Reason Objection(const wire::HandshakePacket& request,
                         const wire::Verified& datagram) const;
  void TurnAway(const Request& request, wire::Reason objection, Time now);
  void OnConfirm(const Request& request, Time now);
  void Accept(const Request& request, wire::ConnectionId id, Time now);

  void Challenge(const Request& request, uint64_t stamp);
  void Welcome(const Request& request, const Connection& connection);
  void Refuse(const Request& request, wire::Reason reason);

  Handshaker& self_;
  const ConnectionTable& table_;
  PeerDirectory& directory_;
  EventLog& log_;
  Counters& counters_;
  RateLimit resets_{100, std::chrono::microseconds(100)};
  RateLimit refusals_{100, std::chrono::milliseconds(1)};  // Of those who were not admitted.
  bool listening_ = true;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_ACCEPTOR_H_
