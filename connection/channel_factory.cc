#include "connection/channel_factory.h"

#include "reliability/loopback_channel.h"
#include "reliability/reliable_channel.h"

namespace holdfast {

std::unique_ptr<Channel> ChannelFactory::Make(const Address& peer, const Terms& terms,
                                              Recipient& recipient) const {
  if (peer.incarnation == self_.incarnation()) return std::make_unique<LoopbackChannel>(recipient);
  const RailSet::Ends ends{self_.interfaces(), peer.locators, terms.peer_datagram,
                           terms.peer_buffer};
  return std::make_unique<ReliableChannel>(recipient, terms.ids.outgoing, ends, terms.rail,
                                           outboxes_, counters_);
}

}  // namespace holdfast
