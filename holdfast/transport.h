// The interface to whatever moves datagrams. Implement it to run holdfast over a network of your
// own, and hand it over in EndpointOptions::custom_transport.

#ifndef HOLDFAST_TRANSPORT_H_
#define HOLDFAST_TRANSPORT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/time.h"

namespace holdfast {

// The field of an IP header by which a switch can say that its queue is long.
enum class Ecn : uint8_t { kNone, kCapable, kMarked };

// Datagrams to or from one place, laid end to end. Each is `stride` bytes long, except that the
// last may be shorter. A burst with no bytes is one empty datagram.
struct Burst {
  size_t count() const { return bytes.size() <= stride ? 1 : (bytes.size() + stride - 1) / stride; }
  std::span<const std::byte> operator[](size_t index) const {
    return bytes.subspan(index * stride, std::min(stride, bytes.size() - index * stride));
  }

  Locator peer;  // On arrival, it may be left empty if the transport cannot tell.
  std::span<const std::byte> bytes;
  size_t stride = 0;
  uint8_t outlet = 0;  // Which of the transport's own it leaves by, or arrived at.
  // Its checksums are left out, as Properties::intact allows. It must arrive with this flag.
  bool unsealed = false;
  Ecn ecn = Ecn::kNone;   // To send with, or as it arrived. A transport may ignore it.
  uint8_t hop_limit = 0;  // If not 0, the IP time to live to send with. The same goes for this.
};

// What a transport has to report: a burst that arrived, or that sending to `burst.peer` failed. A
// report of failure that others could forge should have the first 48 bytes of the datagram that
// failed in `burst.bytes`. It is then believed only if they are ours.
//
// ETIME reports a burst whose hop limit ran out. `burst.bytes` is then the router's IP address.
struct TransportEvent {
  Burst burst;
  Duration waited{};  // Between the burst's arrival at this host and now, if that is known.
  int error = 0;      // An errno. ECONNREFUSED means that the peer's host has nothing listening.
};

// A transport may lose, repeat, reorder, delay and damage datagrams. No call may block or call back
// into holdfast. Calls come one at a time, from the program's threads and the background thread.
class Transport {
 public:
  // Every transport must carry datagrams of this size.
  static constexpr size_t kMinDatagram = 1200;

  struct Properties {
    Locator locator;  // Where others reach this transport.
    size_t max_datagram = kMinDatagram;
    size_t receive_buffer = 0;  // Bytes that can arrive between two Receive() calls without loss.
    std::vector<int> descriptors;  // One of them is readable when there is something to receive.

    // The rest are optional.
    // The size to start at, if max_datagram may be too large for a path.
    size_t usual_datagram = 0;
    // Addresses, such as UDP ports, that a flow may use to take other routes. Outlet 0 is
    // `locator`.
    uint8_t outlets = 1;
    uint8_t prefix_bits = 0;  // Of the IP subnet of `locator`.
    bool intact = false;      // It never damages a datagram.
    std::string name;         // Of the interface, for messages.
  };

  virtual ~Transport() = default;

  virtual Properties properties() const = 0;

  // Given at least one burst, takes datagrams from the front, and returns how many. It takes fewer
  // than all only when it is busy, and the rest are offered again soon. One that can never be sent
  // is taken, and lost.
  virtual size_t Send(std::span<const Burst> bursts, Time now) = 0;

  // Some of what has happened since the last call. The result is valid until the next.
  virtual std::span<const TransportEvent> Receive(Time now) = 0;

  // How many arrivals it has dropped for want of room, if it can tell.
  virtual uint64_t overflows() const { return 0; }
  // How many sends it has taken and could not get out of this host, if it can tell.
  virtual uint64_t refusals() const { return 0; }

  // Asked before sleeping: when Receive() must be called even if the descriptors stay quiet.
  virtual Time Deadline(Time now) = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORT_H_
