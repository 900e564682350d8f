// How an engine reaches the other endpoints on its host without loss. The transport of shared
// memory implements this, on a real host and in the simulator.

#ifndef HOLDFAST_RELIABILITY_LOCAL_PORT_H_
#define HOLDFAST_RELIABILITY_LOCAL_PORT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "holdfast/transport.h"
#include "wire/frames.h"

namespace holdfast {

// One datagram in shared memory carries this much payload, with any header and an ack.
inline constexpr size_t kMaxLocalPayload = size_t{16} << 10;
inline constexpr size_t kMaxLocalDatagram = kMaxLocalPayload + 120;

// The way into one peer's inbound queue. What is published arrives at the peer's LocalPort, in
// order and unsealed, even if this process dies next. No call waits for the peer.
class LocalLink {
 public:
  virtual ~LocalLink() = default;

  // Room for a datagram of up to `size` bytes, in the queue itself; or none, for now. If there is
  // room, build the datagram there and Publish() it.
  virtual std::span<std::byte> Reserve(size_t size) = 0;
  virtual void Publish(std::span<const std::byte> datagram) = 0;

  // If the peer's endpoint is gone, the port reports ECONNREFUSED, after all that the peer wrote.
  virtual void CheckAlive() = 0;

  // Copies what the peer has offered straight from its memory. Unless that is kTaken, `to` holds
  // nothing of use.
  virtual wire::OfferReplyFrame::Verdict Take(const wire::OfferFrame& offer,
                                              std::span<std::byte> to) = 0;
};

// An endpoint's inbound queue. As a plain Transport, it loses what finds a peer's queue full.
class LocalPort : public Transport {
 public:
  // Null if the peer is on another host, is another user's, or is gone. The port outlives the link.
  virtual std::unique_ptr<LocalLink> Attach(const Locator& peer) = 0;

  // An offer holds for as long as the lease that it was made under.
  virtual uint64_t lease() const = 0;
  virtual void EndLease() = 0;

  // Shows `observer` every datagram that a link publishes.
  virtual void Observe(std::function<void(const Burst&)> observer) = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_LOCAL_PORT_H_
