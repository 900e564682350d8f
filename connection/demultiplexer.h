#ifndef HOLDFAST_CONNECTION_DEMULTIPLEXER_H_
#define HOLDFAST_CONNECTION_DEMULTIPLEXER_H_

#include <cstddef>
#include <vector>

#include "connection/acceptor.h"
#include "connection/connection_table.h"
#include "connection/event_log.h"
#include "holdfast/counters.h"
#include "holdfast/transport.h"
#include "wire/checksum.h"
#include "wire/fragment_run.h"

namespace holdfast {

// Verifies or decrypts each datagram that arrives, and hands it to its connection or else to the
// acceptor. Nothing that fails its checksum or its cipher goes further.
class Demultiplexer {
 public:
  // All outlive this.
  Demultiplexer(const Handshaker& self, ConnectionTable& table, Acceptor& acceptor, EventLog& log,
                Counters& counters)
      : self_(self), table_(table), acceptor_(acceptor), log_(log), counters_(counters) {}

  void OnTransportEvent(uint8_t interface, const TransportEvent& event, Time now);

 private:
  void OnSendError(const TransportEvent& event, const Route& to, Time now);
  bool TakesPlain(const Connection& connection, const Route& from) const;
  void OnPlain(const wire::Packet& packet, const Route& from, Time arrived, Time now);
  void OnRun(wire::FragmentRun run, const Route& from, Time arrived, Time now);
  // For a verified datagram that is not a packet.
  void OnOther(const wire::Verified& datagram, const Route& from, Time now);
  void OnEncrypted(const wire::EncryptedPacket& packet, const Route& from, Time arrived, Time now);
  // The connection that can take the packet. If there is none, the packet has been dealt with.
  Connection* ConnectionFor(const wire::Packet& packet, const Route& from, Time now);
  void OnHandshake(const wire::HandshakePacket& packet, const wire::Verified& datagram,
                   const Route& route, Time now);
  void OnCorrupt(wire::Bytes datagram, const Route& from, Time now);

  const Handshaker& self_;
  ConnectionTable& table_;
  Acceptor& acceptor_;
  EventLog& log_;
  Counters& counters_;
  std::vector<std::byte> decrypted_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_DEMULTIPLEXER_H_
