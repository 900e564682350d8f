#ifndef HOLDFAST_RELIABILITY_SESSION_H_
#define HOLDFAST_RELIABILITY_SESSION_H_

#include "holdfast/address.h"
#include "holdfast/counters.h"
#include "holdfast/time.h"
#include "reliability/outbox.h"
#include "reliability/rail_set.h"
#include "reliability/reassembler.h"
#include "reliability/resend_backoff.h"
#include "reliability/send_queue.h"
#include "wire/packet.h"

namespace holdfast {

// An established session with one peer. What is added to queue() reaches the peer's Recipient
// exactly once and intact, in any order, for as long as any packets get through.
//
// It only routes between its parts. A packet is acked only if all its frames were kept.
class Session {
 public:
  Session(wire::SessionId outgoing, const RailSet::Ends& ends, wire::RailId first_rail,
          Counters& counters)
      : outgoing_(outgoing),
        counters_(counters),
        ports_(ends.ports),
        rails_(ends, first_rail, backoff_, counters) {}

  SendQueue& queue() { return queue_; }
  const SendQueue& queue() const { return queue_; }
  Reassembler& reassembler() { return reassembler_; }
  const Reassembler& reassembler() const { return reassembler_; }
  RailSet& rails() { return rails_; }

  // False if the peer broke the protocol. The session must then end.
  [[nodiscard]] bool Receive(const wire::Packet& packet, const Route& from, Time arrived, Time now,
                             Recipient& recipient);

  // Runs the timers, and builds what is due. Call it again by deadline().
  void Transmit(Time now, Outboxes& outboxes, RailObserver observer);
  Time deadline() const;

  // Whether anything is under way in either direction.
  bool busy() const {
    return !queue_.idle() || reassembler_.incomplete() || rails_.awaiting_acks();
  }
  void RequestProbe() { rails_.leader().RequestProbe(); }

 private:
  wire::SessionId outgoing_;
  Counters& counters_;
  std::span<const Transport::Properties> ports_;
  SendQueue queue_;
  ResendBackoff backoff_{queue_};
  Reassembler reassembler_;
  RailSet rails_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_SESSION_H_
