#ifndef HOLDFAST_TRANSPORTS_UDP_OUTLETS_H_
#define HOLDFAST_TRANSPORTS_UDP_OUTLETS_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "holdfast/transport.h"
#include "process/descriptor.h"
#include "transports/bindings.h"
#include "transports/udp_socket.h"

namespace holdfast {

// The further ports of one UDP transport, numbered from 1. They are opened when one is first
// needed, as many as the port range has room for.
//
// Tries at peers that do not answer mostly leave by these. So datagrams that wait for ARP fill
// their buffers and not the main socket's, and a lone one that finds no room is lost, not waited
// for.
class UdpOutlets {
 public:
  static constexpr uint8_t kCount = 7;

  explicit UdpOutlets(Binding binding);

  // Readable when any of them is. Negative if it has not been made.
  int descriptor() const { return ready_.get(); }

  // How many datagrams it took. Nothing if no port could be had.
  [[nodiscard]] std::optional<size_t> Send(const Burst& burst, Time now);
  void Receive(std::vector<TransportEvent>& events, Time now);
  // The next Receive() looks, however long ago the last send was.
  void ExpectAnything() { next_look_ = {}; }
  uint64_t overflows() const;
  uint64_t refusals() const;

 private:
  void Open();

  Binding binding_;
  Descriptor ready_;
  std::vector<std::unique_ptr<UdpSocket>> sockets_;
  std::array<Time, kCount> full_since_{};
  uint64_t given_up_ = 0;
  Time next_open_;
  Time last_sent_;
  Time last_arrival_;
  Time next_look_;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_UDP_OUTLETS_H_
