#ifndef HOLDFAST_CONNECTION_CHANNEL_FACTORY_H_
#define HOLDFAST_CONNECTION_CHANNEL_FACTORY_H_

#include <memory>

#include "connection/handshake.h"
#include "holdfast/counters.h"
#include "reliability/channel.h"
#include "reliability/outbox.h"

namespace holdfast {

// Makes the channel beneath each connection. It is the one place that knows what kinds there are.
class ChannelFactory {
 public:
  // What a handshake has settled.
  struct Terms {
    ConnectionIds ids;
    wire::RailId rail;  // The one that it came by.
    size_t peer_datagram = 0;
    size_t peer_buffer = 0;
  };

  // All outlive the channels.
  ChannelFactory(const Handshaker& self, Outboxes& outboxes, Counters& counters)
      : self_(self), outboxes_(outboxes), counters_(counters) {}

  // The peer's locators must stay as they are while the channel lives.
  std::unique_ptr<Channel> Make(const Address& peer, const Terms& terms,
                                Recipient& recipient) const;

 private:
  const Handshaker& self_;
  Outboxes& outboxes_;
  Counters& counters_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_CHANNEL_FACTORY_H_
