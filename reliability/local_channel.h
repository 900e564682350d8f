#ifndef HOLDFAST_RELIABILITY_LOCAL_CHANNEL_H_
#define HOLDFAST_RELIABILITY_LOCAL_CHANNEL_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "base/ring.h"
#include "holdfast/counters.h"
#include "reliability/channel.h"
#include "reliability/local_port.h"
#include "reliability/rail_meter.h"

namespace holdfast {

// A channel between two endpoints of one host. It writes each frame straight into the peer's
// inbound queue, which loses and reorders nothing. So it has no checksums, resends or congestion
// window, and when the queue is full it waits.
//
// Packets with data are numbered, and a gap, which means that something wrote over the queue, ends
// the connection. An ack only says how far the peer has read, so that the sender knows what was
// delivered should the peer die. Acks are rare unless an operation waits for one.
//
// A long message is not copied into the queue where that can be helped. The sender offers its
// address, and the receiver copies it from there. If it cannot, it asks for the bytes after all.
class LocalChannel final : public Channel {
 public:
  struct Ends {
    LocalPort& port;
    std::unique_ptr<LocalLink> link;
    wire::RailId rail;
    // The peer would drop what came before its handshake had ended, so the dialer speaks first.
    bool dialed;
  };

  // The port and the counters outlive the channel.
  LocalChannel(Recipient& recipient, wire::ConnectionId outgoing, Ends ends, Counters& counters);
  ~LocalChannel() override { OnWithdrawn(); }

  Inlined SendInline(const wire::MessageHeader& header, wire::Bytes payload) override;
  bool Transmit(Time now, RailObserver observer) override;
  Time deadline() const override { return deadline_; }
  Received Receive(const wire::Packet& packet, const Route& from, Time arrived, Time now) override;
  void OnWithdrawn() override;
  void HastenAcks() override;
  void SendLastAck() override;

  void RequestProbe() override;
  bool awaiting_acks() const override { return !unacked_.empty(); }
  bool EverWorked(wire::RailId rail) const override { return rail == rail_; }
  wire::RailId primary_rail() const override { return rail_; }
  UnreachableOn OnPortUnreachable(const Route& to) override {
    return to.interface == rail_.from ? UnreachableOn::kForCertain : UnreachableOn::kNoRail;
  }
  std::vector<LinkStatistics> Links(Time now) const override;

 private:
  using Verdict = wire::OfferReplyFrame::Verdict;

  // What one packet carried; or a run of packets, each with one whole operation.
  struct Unacked {
    PacketNumber first;
    SentRange sent_range;
  };

  struct Form {
    bool data = true;
    bool prompt = false;
    bool with_ack = true;
  };

  // Each is false if the peer's queue has no room.
  template <typename WriteFrame>
  bool Write(size_t size, Form form, WriteFrame write_frame);
  bool WriteAll(Time now);
  bool WriteWhole(OperationNumber number);
  bool WriteFragment(const SendQueue::Work& work);
  bool WriteOffer(const SendQueue::Work& work);
  bool ShouldOffer(const SendQueue::Work& work, bool reader_is_away);
  void AwaitAck(const SentRange& sent_range);

  FrameFate Accept(const wire::AckFrame& ack);
  FrameFate Accept(const wire::OfferFrame& offer);
  FrameFate Accept(const wire::OfferReplyFrame& reply);

  LocalPort& port_;
  std::unique_ptr<LocalLink> link_;
  wire::ConnectionId outgoing_;
  wire::RailId rail_;
  Locator own_locator_ = port_.properties().locator;
  Counters& counters_;
  RailMeter meter_;
  Time deadline_ = kNever;

  // Sending.
  PacketNumber next_;
  PacketNumber last_prompt_;
  Ring<Unacked> unacked_;
  Ring<SentRange> offers_;  // That await their replies.
  Time blocked_since_ = kNever;
  Time unanswered_since_ = kNever;  // The first probe that the peer has not answered.
  bool peer_is_open_;
  bool may_offer_ = true;
  bool probe_due_;
  bool hasty_ = false;

  // Receiving.
  PacketNumber expected_;
  PacketNumber acked_;  // What our last ack said.
  Time ack_due_ = kNever;
  bool answer_owed_ = false;  // To a ping.
  Ring<Verdict> replies_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_LOCAL_CHANNEL_H_
