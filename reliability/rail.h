#ifndef HOLDFAST_RELIABILITY_RAIL_H_
#define HOLDFAST_RELIABILITY_RAIL_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/subnet.h"
#include "holdfast/address.h"
#include "holdfast/counters.h"
#include "holdfast/time.h"
#include "reliability/ack_scheduler.h"
#include "reliability/cargo.h"
#include "reliability/congestion_window.h"
#include "reliability/outlet_choice.h"
#include "reliability/pacer.h"
#include "reliability/path_mtu.h"
#include "reliability/rail_meter.h"
#include "reliability/resend_backoff.h"
#include "reliability/round_trip.h"
#include "reliability/route.h"
#include "reliability/sent_packets.h"
#include "wire/frames.h"
#include "wire/packet.h"

namespace holdfast {

// One path to a peer: its packet numbers in both directions, its round trip, its window and its
// datagram size. It says when a packet may or must be sent, and tells the owner of the cargo what
// became of each. Whether it should be used at all is for the RailSet to say.
//
// When acks stop, the rail sends probes. A probe is not a loss: its ack shows what was lost. A
// scout is a full-size ping for a rail that is not in use, and nothing waits for its ack.
class Rail {
 public:
  struct Path {
    wire::RailId id;
    Locator remote;
    size_t usual_datagram = 0;
    size_t max_datagram = 0;
    size_t peer_buffer = 0;
    uint8_t outlets = 1;
  };

  Rail(const Path& path, ResendBackoff& backoff, Counters& counters);

  wire::RailId id() const { return id_; }
  const Locator& remote() const { return remote_; }
  bool local() const { return IsLocal(remote_); }
  PathMtu& mtu() { return mtu_; }
  RailMeter& meter() { return meter_; }
  OutletChoice& outlets() { return outlets_; }
  PacketNumber next_number() const { return sent_.next_number(); }
  bool awaiting_acks() const { return sent_.bytes_in_flight() > 0; }

  // What arrives, and where its ack goes: to the peer's locator, unless it came by a detour.
  AckScheduler& acks() { return acks_; }
  bool acks_detour() const { return acks_detour_; }
  Route ack_route() const {
    return acks_detour_ ? Route{detour_, id_.from, outlets_.for_detour()}
                        : Route{remote_, id_.from, outlets_.current()};
  }
  void OnAckElicited(const wire::PacketHeader& header, const Locator& from, bool ping);
  void OnAckSent() { ack_detour_fixed_ = false; }

  // False if the ack names a packet that was never sent.
  [[nodiscard]] bool OnAck(const wire::AckFrame& ack, uint8_t outlet, Time arrived, Time now);
  void OnTime(Time now);

  // When cargo of this kind may be sent; kNever if that takes an ack, or the end of a back-off.
  Time SendTime(Cargo::Kind kind) const;
  // Whether the next packet should ask for a prompt ack, to keep the window moving.
  bool WantsPromptAck() const;
  void OnSent(Cargo cargo, size_t size, bool prompt, bool resend, Time now);
  // For a packet that is not tracked: an ack, a scout or a trial.
  void OnUntrackedSent() { sent_.AddUnacknowledged(); }

  bool probe_due() const { return probe_due_; }
  // Asks for a sign of life, unless packets in flight already do.
  void RequestProbe() { probe_due_ = probe_due_ || !awaiting_acks(); }
  // Whether the next probe may carry cargo. After a few, its size may be why none is answered.
  // While resends are backing off, the cargo itself may be.
  bool probe_may_carry() const { return fruitless_probes_ < kProbesToStall && !backoff_.active(); }
  // For a stalled rail: probes quickly again, and counts from here.
  void ProbeAfresh() { fruitless_probes_ = silent_probes_ = kProbesToStall; }
  uint8_t ProbeOutlet(Time now);
  void OnProbeSent(Cargo cargo, size_t size, Time now);

  bool scout_due() const { return scout_due_; }
  void RequestScout() { scout_due_ = true; }
  int missed_scouts() const { return missed_scouts_; }
  // After some misses, scouts go round the outlets and the smaller sizes.
  struct Scout {
    uint8_t outlet;
    size_t size;
  };
  Scout BeginScout();
  bool TakeScoutAnswer() { return std::exchange(scout_answered_, false); }

  // When an ack, a probe or a finding of loss is next due.
  Time deadline() const;

  // How the rail is doing.
  bool dark() const { return mtu_.dark(); }
  Time stalled_since() const { return stalled_since_; }  // kNever if it is not stalled.
  int silent_probes() const { return silent_probes_; }
  uint64_t bytes_sent() const { return bytes_sent_; }
  Time last_proof() const { return last_proof_; }  // When its newest packet to be acked was sent.
  const RoundTrip& round_trip() const { return round_trip_; }
  // What it has lately delivered in this much time, while it had anything to deliver.
  uint64_t DeliveredIn(Duration time) const;
  double loss() const { return loss_; }
  // For a rail that carries nothing, and so could never show that it has improved.
  void FadeLoss() { loss_ *= 0.7; }
  void ForgetRoundTrip() { round_trip_.Outdate(); }

  // Has other rails resend what was sent by `time` and is still in flight.
  void CopySentBy(Time time) { sent_.CopySentBy(time, backoff_); }
  Time OldestUncopied() const { return sent_.OldestUncopied(); }
  // The same for everything. The rail awaits nothing more, and will start afresh.
  void Abandon(Time now);

 private:
  static constexpr int kProbesToStall = 3;

  Time ProbeTime() const;
  bool DetectLosses(Time now);
  void NoteFate(uint64_t packets, double lost);
  void EndRound(Time now);

  wire::RailId id_;
  Locator remote_;
  ResendBackoff& backoff_;
  Counters& counters_;

  AckScheduler acks_;
  Locator detour_;  // The last that the peer took.
  bool acks_detour_ = false;
  bool ack_detour_fixed_ = false;  // A ping has asked, and has not been answered yet.

  SentPackets sent_;
  RoundTrip round_trip_;
  PathMtu mtu_;
  OutletChoice outlets_;
  CongestionWindow window_;
  Pacer pacer_;
  RailMeter meter_;
  CongestionWindow::Round round_;
  PacketNumber round_ends_;  // With an ack for this packet or a later one.
  uint64_t bytes_since_prompt_ = 0;
  uint64_t bytes_sent_ = 0;
  double loss_ = 0;
  uint64_t recent_bytes_ = 0;
  Duration recent_time_{1};

  Time last_sent_;
  // What a probe allows for the peer to answer, beyond the round trip. It is short on a path that
  // loses packets, and grows while probes only find a peer that is busy.
  Duration patience_ = AckScheduler::kShortDelay;
  Time last_proof_;
  Time stalled_since_ = kNever;
  int fruitless_probes_ = 0;  // Since data was last acked.
  int silent_probes_ = 0;     // Since anything was.
  bool probe_due_ = false;

  bool scout_due_ = false;
  bool scout_answered_ = false;
  int missed_scouts_ = 0;
  PacketNumber first_missed_scout_;
  size_t scout_size_ = 0;  // Of the last.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RAIL_H_
