#include "connection/channel_factory.h"

#include "reliability/loopback_channel.h"
#include "reliability/reliable_channel.h"

namespace holdfast {

std::unique_ptr<Channel> ChannelFactory::Make(const Address& peer, const Agreement& agreement,
                                              Recipient& recipient) const {
  if (peer.incarnation == self_.incarnation()) return std::make_unique<LoopbackChannel>(recipient);
  const RailSet::Ends ends{self_.interfaces(), peer.locators, agreement.peer.max_datagram,
                           agreement.peer.receive_buffer};
  return std::make_unique<ReliableChannel>(
      recipient, wire::Reverse(agreement.incoming_id),
      agreement.ciphers ? &agreement.ciphers->outgoing : nullptr, ends, agreement.rail, outboxes_,
      counters_);
}

}  // namespace holdfast
