#ifndef HOLDFAST_CONNECTION_ACCEPTOR_H_
#define HOLDFAST_CONNECTION_ACCEPTOR_H_

#include "base/rate_limit.h"
#include "connection/connection_table.h"
#include "connection/handshake.h"
#include "connection/peer_directory.h"
#include "holdfast/counters.h"

namespace holdfast {

// The listener's side of the handshake: it answers what belongs to no connection yet, or any more.
//
// When two endpoints' confirms cross, the attempt of the lower incarnation wins.
class Acceptor {
 public:
  // All outlive this.
  Acceptor(Handshaker& self, const ConnectionTable& table, PeerDirectory& directory,
           Counters& counters)
      : self_(self), table_(table), directory_(directory), counters_(counters) {}

  // For a hello or a confirm.
  void OnRequest(const wire::HandshakePacket& request, const Route& from, Time now);
  // Answers with a reset, so that the sender fails too and nothing is delivered twice. The remote
  // end of the route is empty if the transport does not know it.
  void OnStrayPacket(const wire::Packet& packet, const Route& from, Time now);

  // From now on, only peers that we are dialing ourselves are accepted.
  void StopListening() { listening_ = false; }

 private:
  void OnConfirm(const wire::HandshakePacket& confirm, const Route& from, Time now);
  void Refuse(const wire::HandshakePacket& request, const Route& from, Connection::Reason reason);

  Handshaker& self_;
  const ConnectionTable& table_;
  PeerDirectory& directory_;
  Counters& counters_;
  RateLimit resets_{100, std::chrono::microseconds(100)};
  bool listening_ = true;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_ACCEPTOR_H_
