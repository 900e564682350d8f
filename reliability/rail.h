#ifndef HOLDFAST_RELIABILITY_RAIL_H_
#define HOLDFAST_RELIABILITY_RAIL_H_

#include <cstddef>
#include <cstdint>

#include "holdfast/address.h"
#include "holdfast/counters.h"
#include "holdfast/time.h"
#include "reliability/ack_scheduler.h"
#include "reliability/cargo.h"
#include "reliability/congestion_window.h"
#include "reliability/pacer.h"
#include "reliability/round_trip.h"
#include "reliability/sent_packets.h"
#include "wire/frames.h"

namespace holdfast {

// One path to a peer: its packet numbers in both directions, its round trip and its window. It says
// when a packet may or must be sent, and tells the owner of the cargo what became of each.
//
// When acks stop, the rail sends probes. A probe is not a loss: its ack shows what was lost.
class Rail {
 public:
  struct Path {
    Locator remote;
    size_t max_datagram = 0;
    size_t peer_buffer = 0;
  };

  Rail(const Path& path, CargoOwner& owner, Counters& counters);

  const Locator& remote() const { return remote_; }
  size_t max_datagram() const { return max_datagram_; }
  AckScheduler& acks() { return acks_; }
  PacketNumber next_number() const { return sent_.next_number(); }
  bool awaiting_acks() const { return sent_.bytes_in_flight() > 0; }

  // False if the ack names a packet that was never sent.
  [[nodiscard]] bool OnAck(const wire::AckFrame& ack, Time arrived, Time now);
  void OnTime(Time now);

  // When cargo of this kind may be sent; kNever if that takes an ack.
  Time SendTime(Cargo::Kind kind) const;
  // Whether the next packet should ask for a prompt ack, to keep the window moving.
  bool WantsPromptAck() const;
  bool probe_due() const { return probe_due_; }
  // Asks for a sign of life, unless packets in flight already do.
  void RequestProbe() { probe_due_ = probe_due_ || !awaiting_acks(); }

  void OnSent(const Cargo& cargo, size_t size, bool prompt, Time now);
  void OnProbeSent(const Cargo& cargo, size_t size, Time now);
  void OnAckSent() { sent_.AddUnacknowledged(); }

  // When an ack, a probe or a finding of loss is next due.
  Time deadline() const;

 private:
  Time ProbeTime() const;
  bool DetectLosses(Time now);
  void EndRound(Time now);

  Locator remote_;
  size_t max_datagram_;
  CargoOwner& owner_;
  Counters& counters_;

  AckScheduler acks_;
  SentPackets sent_;
  RoundTrip round_trip_;
  CongestionWindow window_;
  Pacer pacer_;

  CongestionWindow::Round round_;
  PacketNumber round_ends_;  // With an ack for this packet or a later one.
  uint64_t bytes_since_prompt_ = 0;
  Time last_sent_;
  int unanswered_probes_ = 0;
  bool probe_due_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RAIL_H_
