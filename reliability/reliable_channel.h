#ifndef HOLDFAST_RELIABILITY_RELIABLE_CHANNEL_H_
#define HOLDFAST_RELIABILITY_RELIABLE_CHANNEL_H_

#include <optional>

#include "holdfast/counters.h"
#include "reliability/channel.h"
#include "reliability/intake.h"
#include "reliability/keep_alive.h"
#include "reliability/outbox.h"
#include "reliability/rail_set.h"
#include "reliability/resend_backoff.h"
#include "reliability/whereabouts.h"

namespace holdfast {

// A channel over unreliable datagrams, on any number of rails. It acks, resends and paces.
//
// It only routes between its parts. A packet is acked only if all its frames were kept.
class ReliableChannel final : public Channel {
 public:
  // What an endpoint's channels share. It outlives them.
  struct Shared {
    const OwnInterfaces& interfaces;
    Outboxes& outboxes;
    Counters& counters;
    SampleBudget samples{};
    size_t kept_alive = 0;
    Intake intake{};
  };
  // What the handshake has settled.
  struct Terms {
    wire::ConnectionId outgoing;
    // If there is one, it outlives the channel, and encrypts all but what goes through shared
    // memory.
    wire::PacketCipher* cipher;
    wire::RailId first_rail;  // It has been shown to work.
    uint32_t told;            // The version of our interfaces that the peer has.
    uint8_t source_port = 0;  // By which the first rail worked.
  };

  ReliableChannel(Recipient& recipient, const Terms& terms, RailSet::Ends ends, Shared& shared);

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
  void OnHop(const Route& to, wire::Bytes router) override;
  std::vector<LinkStatistics> Links(Time now) const override { return rails_.Statistics(now); }

 private:
  Packetizer PacketizerFor(Rail& rail, Time now);
  void SendKeepAlive(Time now);
  void SendSamples(Time now);
  TrackedRail* LearnRail(const wire::Packet& packet);
  void OnNewest(TrackedRail& rail, const wire::PacketHeader& header, const Route& from);
  Received Deliver(const wire::Packet& packet, PacketNumber number, TrackedRail& rail,
                   const Route& from, Time arrived, Time now);

  wire::ConnectionId outgoing_;
  wire::PacketCipher* cipher_;
  Outboxes& outboxes_;
  Counters& counters_;
  SampleBudget& samples_;
  const OwnInterfaces& interfaces_;
  ResendBackoff backoff_{queue()};
  RailSet rails_;
  Whereabouts whereabouts_;
  Intake::Sender sender_;
  std::optional<KeepAlive> keep_alive_;
  // The rails take turns.
  uint32_t kept_rail_ = 0;
  uint32_t sampled_rail_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RELIABLE_CHANNEL_H_
