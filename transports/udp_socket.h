#ifndef HOLDFAST_TRANSPORTS_UDP_SOCKET_H_
#define HOLDFAST_TRANSPORTS_UDP_SOCKET_H_

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <ctime>
#include <memory>
#include <span>
#include <vector>

#include "holdfast/transport.h"
#include "process/descriptor.h"
#include "transports/bindings.h"
#include "transports/ip.h"

namespace holdfast {

// Moves bursts through one bound, non-blocking UDP socket in as few system calls as it can.
//
// A burst is one segmentation-offload send, and arrives as few as one receive-offload read. Where
// the kernel or an interface refuses offload, at any time, it sends datagram by datagram for a
// while. A datagram is never fragmented: one too large for the interface is lost in silence, as it
// would be further on. Any other refusal loses the datagrams and is reported as an event, as are
// ICMP errors.
class UdpSocket {
 public:
  static constexpr int kBufferSize = 4 << 20;  // Asked for; the kernel grants up to its own limit.

  // Of the binding's family, and not bound yet.
  static Descriptor Create(const Binding& binding);

  UdpSocket(Descriptor socket, const Binding& binding);
  UdpSocket(const UdpSocket&) = delete;
  UdpSocket& operator=(const UdpSocket&) = delete;

  int descriptor() const { return socket_.get(); }
  size_t receive_buffer() const { return UsableReceiveBuffer(descriptor()); }
  bool has_errors() const { return !errors_.empty(); }
  uint64_t overflows() const { return SocketOverflows(descriptor()); }
  uint64_t refusals() const { return refusals_; }

  // From then on, it must be given only bursts for `peer`.
  [[nodiscard]] bool Connect(const SocketAddress& peer);

  // As in Transport. Receive() appends, and its events are valid until it is next called.
  size_t Send(std::span<const Burst> bursts, Time now);
  void Receive(std::vector<TransportEvent>& events);

 private:
  static constexpr size_t kSendBatch = 64;
  static constexpr size_t kReceiveBatch = 8;
  static constexpr size_t kReceiveSlot = size_t{64} << 10;

  // What one msghdr points to.
  template <size_t... kControlSizes>
  struct Message {
    void Describe(msghdr& header) {
      header = {.msg_name = &address,
                .msg_namelen = sizeof address,
                .msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
    }

    SocketAddress address;
    iovec data{};
    alignas(cmsghdr) std::array<std::byte, (CMSG_SPACE(kControlSizes) + ...)> control{};
  };

  struct Failure {
    Locator peer;
    int error = 0;
    std::array<std::byte, 48> quote{};  // The start of the datagram, as an ICMP error gave it.
    size_t quoted = 0;
  };

  size_t Stage(std::span<const Burst> bursts, size_t skip, bool offload);
  int SendStaged(size_t staged);
  int ReceiveSome();
  TransportEvent TakeArrival(size_t index, Duration wall_clock);
  bool ReadErrorQueue();
  void AddHop(const Locator& peer, const SocketAddress& router);
  void AddError(const Failure& failure);

  Descriptor socket_;
  bool connected_ = false;
  bool busy_receiving_ = false;
  Time offload_from_;
  uint64_t refusals_ = 0;
  std::vector<Failure> errors_;
  std::vector<Failure> reported_;  // What the last events point into.

  std::array<mmsghdr, kSendBatch> send_headers_{};
  std::array<Message<sizeof(uint16_t), sizeof(int), sizeof(int)>, kSendBatch> sends_;
  std::array<size_t, kSendBatch> datagrams_in_send_{};

  std::array<mmsghdr, kReceiveBatch> receive_headers_{};
  std::array<Message<sizeof(timespec), sizeof(int), sizeof(int)>, kReceiveBatch> receives_;
  std::unique_ptr<std::byte[]> receive_bytes_ =
      std::make_unique_for_overwrite<std::byte[]>(kReceiveBatch * kReceiveSlot);
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_UDP_SOCKET_H_
