#ifndef HOLDFAST_RELIABILITY_CHANNEL_H_
#define HOLDFAST_RELIABILITY_CHANNEL_H_

#include <vector>

#include "holdfast/links.h"
#include "holdfast/time.h"
#include "reliability/partial_payloads.h"
#include "reliability/rail_event.h"
#include "reliability/reassembler.h"
#include "reliability/route.h"
#include "reliability/send_queue.h"
#include "wire/packet.h"

namespace holdfast {

// Carries one connection's frames. What is added to queue() reaches the recipient at the other end
// exactly once and intact, in any order.
//
// The queue and the reassembly are the same for every channel. A subclass decides how frames
// travel.
class Channel {
 public:
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  SendQueue& queue() { return queue_; }
  const SendQueue& queue() const { return queue_; }
  PartialPayloads& payloads() { return payloads_; }

  // Runs the timers, and sends what is due. True if that has already led to answers or deliveries,
  // so that the caller should act on them and call again.
  virtual bool Transmit(Time now, RailObserver observer) = 0;
  // When Transmit() is next needed.
  virtual Time deadline() const = 0;
  // Only the newest packet of its rail so far shows that the peer is alive, since any other may be
  // a replay. After a violation of the protocol, the connection must end.
  enum class Received { kNewest, kOlder, kViolation };
  [[nodiscard]] virtual Received Receive(const wire::Packet& packet, const Route& from,
                                         Time arrived, Time now) = 0;

  // What the connection needs in order to judge its peer. The defaults suit a channel with no
  // rails.

  // Asks the peer for a sign of life.
  virtual void RequestProbe() {}
  virtual bool awaiting_acks() const { return false; }
  // The peer answers, and no data can reach it.
  virtual bool black_holed() const { return false; }
  virtual bool EverWorked(wire::RailId /*rail*/) const { return false; }
  // Where to send a reset.
  virtual wire::RailId primary_rail() const { return {}; }
  // The peer's host says that nothing listens at `to`.
  virtual UnreachableOn OnPortUnreachable(const Route& /*to*/) { return UnreachableOn::kNoRail; }
  virtual void OnCorruptDatagram(const Route& /*from*/, Time /*now*/) {}
  // With no peer filled in.
  virtual std::vector<LinkStatistics> Links(Time /*now*/) const { return {}; }

 protected:
  // The recipient outlives the channel.
  explicit Channel(Recipient& recipient) : reassembler_(payloads_, recipient) {}

  Reassembler& reassembler() { return reassembler_; }

 private:
  SendQueue queue_;
  PartialPayloads payloads_;
  Reassembler reassembler_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_CHANNEL_H_
