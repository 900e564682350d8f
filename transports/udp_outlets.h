#ifndef HOLDFAST_TRANSPORTS_UDP_OUTLETS_H_
#define HOLDFAST_TRANSPORTS_UDP_OUTLETS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "holdfast/transport.h"
#include "process/descriptor.h"
#include "transports/bindings.h"
#include "transports/udp_socket.h"

namespace holdfast {

// The further source ports of one UDP transport, numbered from 1. They are opened when one is first
// needed, as many as the port range has room for, and only acks and signals come back to them.
//
// Tries at peers that do not answer mostly leave by these. So datagrams that wait for ARP fill
// their buffers and not the main socket's, and what they have no room for is lost, not waited for.
class UdpOutlets {
 public:
  static constexpr uint8_t kCount = 7;

  explicit UdpOutlets(Binding binding);

  // Readable when any of them is. Negative if it has not been made.
  int descriptor() const { return ready_.get(); }

  // False if no port could be had.
  [[nodiscard]] bool Send(const Burst& burst, Time now);
  void Receive(std::vector<TransportEvent>& events, Time now);
  // The next Receive() looks, however long ago the last send was.
  void ExpectAnything() { look_ = true; }

 private:
  void Open();

  Binding binding_;
  Descriptor ready_;
  std::vector<std::unique_ptr<UdpSocket>> sockets_;
  Time next_open_;
  Time answers_until_;
  bool look_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_UDP_OUTLETS_H_
