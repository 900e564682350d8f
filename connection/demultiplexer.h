#ifndef HOLDFAST_CONNECTION_DEMULTIPLEXER_H_
#define HOLDFAST_CONNECTION_DEMULTIPLEXER_H_

#include "connection/acceptor.h"
#include "connection/connection_table.h"
#include "connection/event_log.h"
#include "holdfast/counters.h"
#include "holdfast/transport.h"
#include "wire/checksum.h"
#include "wire/inspector.h"

namespace holdfast {

// Verifies each datagram that arrives, and hands it to its connection or else to the acceptor.
// Nothing that fails its checksum goes further.
class Demultiplexer final : public DatagramInspector {
 public:
  // All outlive this.
  Demultiplexer(const Handshaker& self, ConnectionTable& table, Acceptor& acceptor, EventLog& log,
                Counters& counters)
      : self_(self), table_(table), acceptor_(acceptor), log_(log), counters_(counters) {}

  void OnTransportEvent(uint8_t interface, const TransportEvent& event, Time now);

  uint32_t Kinds(const Burst& burst, size_t index) const override;
  Address Peer(const Burst& burst, size_t index, bool outgoing) const override;
  std::string Text(const Burst& burst, size_t index) const override;

 private:
  void OnDatagram(const wire::Verified& datagram, const Route& from, Time arrived, Time now);
  void OnHandshake(const wire::HandshakePacket& packet, const Route& route, Time now);
  void OnCorrupt(wire::Bytes datagram, const Route& from, Time now);

  const Handshaker& self_;
  ConnectionTable& table_;
  Acceptor& acceptor_;
  EventLog& log_;
  Counters& counters_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_DEMULTIPLEXER_H_
