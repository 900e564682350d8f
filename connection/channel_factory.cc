#include "connection/channel_factory.h"

#include "reliability/local_channel.h"
#include "reliability/loopback_channel.h"
#include "reliability/reliable_channel.h"

namespace holdfast {

std::unique_ptr<Channel> ChannelFactory::Make(const Address& peer, Agreement& agreement,
                                              Recipient& recipient) const {
  if (peer.incarnation == self_.incarnation()) return std::make_unique<LoopbackChannel>(recipient);
  if (agreement.local_link) {
    const wire::RailId last{static_cast<uint8_t>(self_.interfaces().size() - 1),
                            static_cast<uint8_t>(peer.locators.size() - 1)};
    return std::make_unique<LocalChannel>(
        recipient, wire::Reverse(agreement.incoming_id),
        LocalChannel::Ends{*self_.local_port(), std::move(agreement.local_link), last,
                           agreement.dialed},
        counters_);
  }
  const RailSet::Ends ends{self_.interfaces(), peer.locators, agreement.peer.max_datagram,
                           agreement.peer.receive_buffer};
  return std::make_unique<ReliableChannel>(
      recipient, wire::Reverse(agreement.incoming_id),
      agreement.ciphers ? &agreement.ciphers->outgoing : nullptr, ends, agreement.rail, outboxes_,
      counters_);
}

}  // namespace holdfast
