#ifndef HOLDFAST_RELIABILITY_RELIABLE_CHANNEL_H_
#define HOLDFAST_RELIABILITY_RELIABLE_CHANNEL_H_

#include <span>

#include "holdfast/counters.h"
#include "reliability/channel.h"
#include "reliability/outbox.h"
#include "reliability/rail_set.h"
#include "reliability/resend_backoff.h"

namespace holdfast {

// A channel over unreliable datagrams, on any number of rails. It acks, resends and paces.
//
// It only routes between its parts. A packet is acked only if all its frames were kept.
class ReliableChannel final : public Channel {
 public:
  // `first_rail` is the one that the handshake has shown to work. The cipher, if there is one,
  // outlives the channel, and encrypts all that does not go through shared memory.
  ReliableChannel(Recipient& recipient, wire::ConnectionId outgoing, wire::PacketCipher* cipher,
                  const RailSet::Ends& ends, wire::RailId first_rail, Outboxes& outboxes,
                  Counters& counters)
      : Channel(recipient),
        outgoing_(outgoing),
        cipher_(cipher),
        outboxes_(outboxes),
        counters_(counters),
        interfaces_(ends.interfaces),
        rails_(ends, first_rail, backoff_, counters) {}

  Inlined SendInline(const wire::MessageHeader& header, wire::Bytes payload) override {
    if (payload.size() > kMaxTinyMessage) return Inlined::kNo;
    queue().AddInline(header, payload);
    return Inlined::kQueued;
  }
  bool gains_by_bursts() const override { return true; }
  bool Transmit(Time now, RailObserver observer) override;
  Time deadline() const override;
  Received Receive(const wire::Packet& packet, const Route& from, Time arrived, Time now) override;

  bool ReceiveRun(const wire::FragmentRun& run, const Route& from, Time arrived, Time now) override;
  void RequestProbe() override { rails_.primary().RequestProbe(); }
  bool awaiting_acks() const override { return rails_.awaiting_acks(); }
  bool black_holed() const override { return rails_.black_holed(); }
  bool EverWorked(wire::RailId rail) const override { return rails_.EverWorked(rail); }
  wire::RailId primary_rail() const override { return rails_.primary().id(); }
  UnreachableOn OnPortUnreachable(const Route& to) override { return rails_.OnPortUnreachable(to); }
  void OnCorruptDatagram(const Route& from, Time now) override { rails_.OnRejected(from, now); }
  std::vector<LinkStatistics> Links(Time now) const override { return rails_.Statistics(now); }

 private:
  // False if the packet broke the protocol.
  bool Deliver(const wire::Packet& packet, PacketNumber number, TrackedRail& rail,
               const Route& from, Time arrived, Time now);

  wire::ConnectionId outgoing_;
  wire::PacketCipher* cipher_;
  Outboxes& outboxes_;
  Counters& counters_;
  std::span<const Transport::Properties> interfaces_;
  ResendBackoff backoff_{queue()};
  RailSet rails_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RELIABLE_CHANNEL_H_
