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
#include "wire/fragment_run.h"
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

  // Takes a whole eager message, of which its sender then keeps nothing. The queue must have room.
  enum class Inlined { kNo, kQueued, kSent };
  virtual Inlined SendInline(const wire::MessageHeader& /*header*/, wire::Bytes /*payload*/) {
    return Inlined::kNo;
  }

  // Whether messages are cheaper to send together than one by one.
  virtual bool gains_by_bursts() const { return false; }

  // The buffers of a message are about to go back to the program, before its time.
  virtual void OnWithdrawn() {}
  // The connection is closing, and waits for acks; and it is about to end.
  virtual void HastenAcks() {}
  virtual void SendLastAck() {}

  // Runs the timers, and sends what is due. True if that has already led to answers or deliveries,
  // so that the caller should act on them and call again.
  virtual bool Transmit(Time now, RailObserver observer) = 0;
  // When Transmit() is next needed.
  virtual Time deadline() const = 0;
  // Only the newest packet of its rail so far shows that the peer is alive, since any other may be
  // a replay. After a violation of the protocol, the connection must end.
  enum class Received {
    kRoutine,  // It is the newest, and has changed nothing that Transmit() or deadline() go by.
    kNewest,
    kUrgent,  // It is the newest, and its answer should not wait.
    kOlder,
    kViolation,
  };
  [[nodiscard]] virtual Received Receive(const wire::Packet& packet, const Route& from,
                                         Time arrived, Time now) = 0;

  // Takes packets that are all the newest, and all new. False, with no effect, if they may not be.
  [[nodiscard]] virtual bool ReceiveRun(const wire::FragmentRun& /*run*/, const Route& /*from*/,
                                        Time /*arrived*/, Time /*now*/) {
    return false;
  }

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
  // A router, by the bytes of its address, has answered a route probe.
  virtual void OnHop(const Route& /*to*/, wire::Bytes /*router*/) {}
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
