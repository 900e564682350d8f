#ifndef HOLDFAST_RELIABILITY_RAIL_H_
#define HOLDFAST_RELIABILITY_RAIL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/subnet.h"
#include "holdfast/address.h"
#include "holdfast/counters.h"
#include "holdfast/time.h"
#include "reliability/ack_route.h"
#include "reliability/ack_scheduler.h"
#include "reliability/congestion_window.h"
#include "reliability/ecn_validator.h"
#include "reliability/pacer.h"
#include "reliability/path_mtu.h"
#include "reliability/rail_meter.h"
#include "reliability/resend_backoff.h"
#include "reliability/round_trip.h"
#include "reliability/route.h"
#include "reliability/sampler.h"
#include "reliability/sent_packets.h"
#include "reliability/sent_range.h"
#include "reliability/source_port_choice.h"
#include "reliability/speed_limit.h"
#include "wire/frames.h"
#include "wire/packet.h"

namespace holdfast {

// One pair of addresses, ours and a peer's: its packet numbers in both directions, its round trip,
// its window and its datagram size. It says when a packet may or must be sent, and tells the owner
// of the data what became of each. Whether it should be used at all is for PathHealth and
// PathScheduler to say.
//
// When acks stop, the rail sends probes. A probe is not a loss: its ack shows what was lost. A
// path probe is a full-size ping for a rail that is not in use, and nothing waits for its ack.
class Rail {
 public:
  struct Setup {
    wire::RailId id;
    Locator remote;
    size_t usual_datagram = 0;
    size_t max_datagram = 0;
    size_t peer_buffer = 0;
    uint8_t source_ports = 1;
    bool routed = false;  // The peer is beyond a router, and so perhaps beyond several routes.
    Duration epoch{};     // As in BaseRoundTrip.
  };

  // Where a packet goes, and how.
  struct Way {
    const Locator* to;
    uint8_t source_port;
    Carriage carriage{};
  };

  Rail(const Setup& setup, ResendBackoff& backoff, Counters& counters);

  wire::RailId id() const { return id_; }
  const Locator& remote() const { return remote_; }
  void MoveTo(const Locator& remote);
  bool local() const { return IsLocal(remote_); }
  bool routed() const { return routed_; }
  PathMtu& mtu() { return mtu_; }
  RailMeter& meter() { return meter_; }
  SourcePortChoice& source_ports() { return source_ports_; }
  PacketNumber next_number() const { return sent_.next_number(); }
  bool awaiting_acks() const { return sent_.bytes_in_flight() > 0; }

  // What has arrived, and where its ack goes.
  AckScheduler& acks() { return acks_; }
  bool acks_go_to_alternate() const { return ack_route_.alternate() != nullptr; }
  Way WayForAck() const;
  void OnAckElicited(const wire::PacketHeader& header, const Route& from, bool ping) {
    if (ack_route_.OnElicited(header, from, remote_, ping)) source_ports_.OnPeerTriedAnother();
  }
  void OnAckSent() { ack_route_.OnSent(); }

  // False if the ack names a packet that was never sent.
  [[nodiscard]] bool OnAck(const wire::AckFrame& ack, Time arrived, Time now);
  void OnTime(Time now);

  // When data of this kind may be sent; kNever if that takes an ack, or the end of a back-off.
  Time SendTime(SentRange::Kind kind) const;
  // How many full packets may go now as one run, of which only the last can ask for a prompt ack.
  uint64_t LongestRun(SentRange::Kind kind, Time now) const;
  // Whether the last of the next `count` packets should ask for one, to keep the window moving.
  // `backlog` is the bytes that wait to be sent, theirs included.
  bool WantsPromptAck(uint64_t count, uint64_t backlog) const;
  // For whole messages; and for the next fragments, of which no more than turn() bytes should
  // follow each other. They are `bulk` if plenty more are waiting or in flight.
  Way WayForMessages() const { return WayOf(spray() != nullptr ? spray()->ForLoneMessage() : 0); }
  Way WayForFragments(bool bulk, bool resend, Time now);
  uint64_t turn() const;
  Way WayOf(uint8_t path) const {
    if (path == 0) return {&remote_, source_ports_.current()};
    const uint8_t port = Spray::PeerPortOf(path);
    return {port == 0 ? &remote_ : &peer_outlets_[port], Spray::OwnPortOf(path), {path}};
  }
  // Null while there has been no cause to look beyond one path.
  Spray* spray() const { return sent_.spray(); }
  // Full, so that it meets what data would; or 0, unpadded, where that would burden a short
  // transfer.
  size_t scout_size() const;
  // The peer has shown one of its further ports, or asked for ours.
  void OnOutlet(uint8_t outlet, const Locator& from);
  bool TakeRequestForOutlets() { return std::exchange(outlets_asked_for_, false); }
  uint64_t bytes_in_flight() const { return sent_.bytes_in_flight(); }

  // The samples to send now, if any. Only a routed rail has a sampler, from its first train on.
  std::optional<Sampler::Train> TakeTrain(Time now);
  Sampler* sampler() const { return sampler_.get(); }

  // For `count` packets of one size, which share the bytes equally.
  void OnSent(SentRange sent_range, size_t size, bool prompt, bool resend, Time now,
              uint64_t count = 1, Carriage carriage = {});
  // For a packet that is not tracked: an ack, a path probe or an MTU probe.
  void OnUntrackedSent() { sent_.AddUnacknowledged(); }

  bool probe_due() const { return probe_due_; }
  // Asks for a sign of life, unless packets in flight already do.
  void RequestProbe() { probe_due_ = probe_due_ || !awaiting_acks(); }
  // Whether the next probe may carry data. After a few, its size may be why none is answered.
  // While resends are backing off, the data itself may be.
  bool probe_may_carry() const { return fruitless_probes_ < kProbesToStall && !backoff_.active(); }
  bool backing_off() const { return backoff_.active(); }
  // Restarts the back-off of a stalled rail, and its count of unanswered probes.
  void ProbeAfresh() { fruitless_probes_ = silent_probes_ = kProbesToStall; }
  uint8_t ProbeSourcePort(Time now);
  void OnProbeSent(SentRange sent_range, size_t size, Time now);

  bool path_probe_due() const { return path_probe_due_; }
  void RequestPathProbe() { path_probe_due_ = true; }
  int missed_path_probes() const { return missed_path_probes_; }
  // After some misses, path probes go round the source ports and the smaller sizes.
  struct PathProbe {
    uint8_t source_port;
    size_t size;
  };
  PathProbe BeginPathProbe();
  bool TakePathProbeAnswer() { return std::exchange(path_probe_answered_, false); }

  // When an ack, a probe or a finding of loss is next due.
  Time deadline() const;

  // How the rail is doing.
  bool black_holed() const { return mtu_.black_holed(); }
  Time stalled_since() const { return stalled_since_; }  // kNever if it is not stalled.
  int silent_probes() const { return silent_probes_; }
  uint64_t bytes_sent() const { return bytes_sent_; }
  Time last_proof() const { return last_proof_; }  // When its newest packet to be acked was sent.
  const RoundTrip& round_trip() const { return round_trip_; }
  // How long bulk data has been waiting at the peer, round after round, before it was acked.
  Duration peer_lag() const { return round_.bulk ? peer_lag_ : Duration(); }
  // What it has lately delivered in this much time, while it had anything to deliver.
  uint64_t DeliveredIn(Duration time) const;
  double loss() const { return loss_; }
  // The part of it that no queue explains.
  double random_loss() const { return std::min(loss_, window_.background_loss()); }
  // These age the measurements of a rail that carries no data, which could otherwise never show
  // that it has improved.
  void FadeLoss() { loss_ *= 0.7; }
  void ForgetRoundTrip() { round_trip_.Outdate(); }

  // Has other rails resend what was sent by `time` and is still in flight.
  void CopySentBy(Time time) { sent_.CopySentBy(time, backoff_); }
  Time OldestUncopied() const { return sent_.OldestUncopied(); }
  // The same for everything. The rail awaits nothing more, and will start afresh.
  void Abandon(Time now);

 private:
  static constexpr int kProbesToStall = 3;

  bool may_have_many_routes() const {
    return routed_ || (spray() != nullptr && spray()->has_many_routes());
  }
  Time ProbeTime() const;
  bool DetectLosses(Time now);
  void NoteFate(uint64_t packets, double lost);
  void CountLost(uint64_t packets);
  void EndRound(Time now);
  void Steer(Time now);

  wire::RailId id_;
  Locator remote_;
  ResendBackoff& backoff_;
  Counters& counters_;

  AckScheduler acks_;
  AckRoute ack_route_;

  SentPackets sent_;
  RoundTrip round_trip_;
  PathMtu mtu_;
  SourcePortChoice source_ports_;
  CongestionWindow window_;
  SpeedLimit limit_;
  EcnValidator ecn_;
  Pacer pacer_;
  std::vector<Locator> peer_outlets_;
  bool outlets_asked_for_ = false;
  bool routed_;
  RailMeter meter_;
  std::unique_ptr<Sampler> sampler_;
  Round round_;
  PacketNumber round_ends_;  // With an ack for this packet or a later one.
  uint64_t bytes_since_prompt_ = 0;
  uint64_t bytes_sent_ = 0;
  uint64_t sent_before_pause_ = 0;  // Of those, before the transfer that is going on.
  uint64_t rebuilt_ = 0;            // As the peer last counted them.
  double loss_ = 0;
  uint64_t recent_bytes_ = 0;
  Duration recent_time_{1};

  Time last_sent_;
  Time last_ack_;
  // The part of the probe timeout that allows for the peer's delay in acking. A loss resets it. It
  // doubles when a probe is answered and nothing was lost, which means that the peer was busy.
  Duration patience_ = AckScheduler::kShortDelay;
  Duration peer_lag_{};
  Duration last_ack_delay_{};
  Time last_proof_;
  Time silent_since_;
  Time stalled_since_ = kNever;
  int fruitless_probes_ = 0;  // Since data was last acked.
  int silent_probes_ = 0;     // Since anything was.
  bool probe_due_ = false;

  bool path_probe_due_ = false;
  bool path_probe_answered_ = false;
  int missed_path_probes_ = 0;
  PacketNumber first_missed_path_probe_;
  size_t path_probe_size_ = 0;  // Of the last.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RAIL_H_
