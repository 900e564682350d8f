#ifndef HOLDFAST_RELIABILITY_LOOPBACK_CHANNEL_H_
#define HOLDFAST_RELIABILITY_LOOPBACK_CHANNEL_H_

#include "reliability/channel.h"

namespace holdfast {

// The channel of an endpoint that is its own peer. It hands what is queued straight to its own
// reassembler. No datagram is made, so nothing can be lost and nothing waits for an ack.
class LoopbackChannel final : public Channel {
 public:
  explicit LoopbackChannel(Recipient& recipient) : Channel(recipient) {}

  bool Transmit(Time now, RailObserver observer) override;
  Time deadline() const override { return kNever; }
  Received Receive(const wire::Packet& /*packet*/, const Route& /*from*/, Time /*arrived*/,
                   Time /*now*/) override {
    return Received::kViolation;
  }
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_LOOPBACK_CHANNEL_H_
