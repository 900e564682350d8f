#include "connection/channel_factory.h"

#include "reliability/local_channel.h"
#include "reliability/loopback_channel.h"

namespace holdfast {

std::unique_ptr<Channel> ChannelFactory::Make(const Address& peer, Agreement& agreement,
                                              Recipient& recipient) {
  if (peer.incarnation == self_.incarnation()) return std::make_unique<LoopbackChannel>(recipient);
  if (agreement.local_link) {
    const wire::RailId rail{static_cast<uint8_t>(PlaceOfLocal(self_.address().locators)),
                            static_cast<uint8_t>(PlaceOfLocal(peer.locators))};
    return std::make_unique<LocalChannel>(
        recipient, wire::Reverse(agreement.incoming_id),
        LocalChannel::Ends{*self_.local_port(), std::move(agreement.local_link), rail,
                           agreement.dialed},
        shared_.counters);
  }
  const ReliableChannel::Terms terms{wire::Reverse(agreement.incoming_id),
                                     agreement.ciphers ? &agreement.ciphers->outgoing : nullptr,
                                     agreement.rail, agreement.told, agreement.source_port};
  return std::make_unique<ReliableChannel>(
      recipient, terms,
      RailSet::Ends{self_.interfaces(), peer.locators, agreement.peer.max_datagram,
                    agreement.peer.receive_buffer, epoch_},
      shared_);
}

}  // namespace holdfast
