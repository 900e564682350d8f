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
  // All outlive the channels.
  ChannelFactory(const Handshaker& self, Outboxes& outboxes, Counters& counters)
      : self_(self), outboxes_(outboxes), counters_(counters) {}

  // The peer's locators and the agreement's ciphers must stay as they are while the channel lives.
  // It takes the agreement's link.
  std::unique_ptr<Channel> Make(const Address& peer, Agreement& agreement,
                                Recipient& recipient) const;

 private:
  const Handshaker& self_;
  Outboxes& outboxes_;
  Counters& counters_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_CHANNEL_FACTORY_H_
