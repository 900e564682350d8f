#ifndef HOLDFAST_ENGINE_CONNECTOR_H_
#define HOLDFAST_ENGINE_CONNECTOR_H_

#include <chrono>

#include "base/rate_limit.h"
#include "engine/lifecycle.h"
#include "engine/parts.h"
#include "holdfast/address.h"
#include "holdfast/time.h"
#include "wire/packet.h"
#include "wire/signal.h"

namespace holdfast {

// Acts on the signals that begin and end sessions, and on packets that have no session.
//
// When two endpoints' confirms cross, the lower incarnation's attempt wins.
class Connector {
 public:
  Connector(EngineParts& parts, Lifecycle& lifecycle) : parts_(parts), lifecycle_(lifecycle) {}

  // The remote end of a route is empty if the transport does not know it.
  void OnSignal(const wire::Signal& signal, const Route& route, Time now);
  // Answers with a reset, so that the sender fails too and nothing is delivered twice.
  void OnStrayPacket(const wire::Packet& packet, const Route& from, Time now);
  // The listener has made the session: a welcome says so, and so does any packet.
  void OnWelcomed(Peer& peer);

  // From now on, only peers that we are dialing ourselves may begin a session.
  void StopListening() { listening_ = false; }

 private:
  void OnRequest(const wire::Signal& request, const Route& from, Time now);
  void OnConfirm(const wire::Signal& confirm, const Route& from, Time now);
  Peer* PeerToAccept(const Address& address, Time now);
  void OnChallenge(Peer& peer, const wire::Signal& challenge, uint8_t port, Time now);
  void OnRefusal(Peer& peer, const wire::Signal& refusal, const Route& from);
  void OnReset(const wire::Signal& reset);
  void Refuse(const wire::Signal& request, const Route& from, wire::Signal::Reason reason);

  EngineParts& parts_;
  Lifecycle& lifecycle_;
  RateLimit resets_{100, std::chrono::microseconds(100)};
  // While newcomers are refused for want of room, strangers are checked on this often.
  RateLimit roll_calls_{1, std::chrono::seconds(1)};
  bool listening_ = true;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_CONNECTOR_H_
