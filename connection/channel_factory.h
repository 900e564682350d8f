#ifndef HOLDFAST_CONNECTION_CHANNEL_FACTORY_H_
#define HOLDFAST_CONNECTION_CHANNEL_FACTORY_H_

#include <memory>

#include "connection/handshake.h"
#include "holdfast/counters.h"
#include "reliability/channel.h"
#include "reliability/outbox.h"
#include "reliability/reliable_channel.h"

namespace holdfast {

// Makes the channel beneath each connection. It is the one place that knows what kinds there are.
class ChannelFactory {
 public:
  // All outlive the channels. `epoch` turns a Time into the time since 1970.
  ChannelFactory(const Handshaker& self, Outboxes& outboxes, Counters& counters,
                 Duration epoch = {}, bool samples = false)
      : self_(self),
        epoch_(epoch),
        shared_{self.interfaces(), outboxes, counters, SampleBudget(samples)} {}

  // The agreement's ciphers must outlive the channel. It takes the agreement's link.
  std::unique_ptr<Channel> Make(const Address& peer, Agreement& agreement, Recipient& recipient);

 private:
  const Handshaker& self_;
  Duration epoch_;
  ReliableChannel::Shared shared_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_CHANNEL_FACTORY_H_
