#include "reliability/rail.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>

#include "base/deadline.h"
#include "holdfast/transport.h"

namespace holdfast {
namespace {

// Small messages and controls may pass a window that bulk data has filled, by this many packets.
constexpr uint64_t kExpressPackets = 4;
constexpr uint64_t kPromptAcksPerWindow = 4;
constexpr int kMaxRememberedProbes = 128;
constexpr int kMaxCountedProbes = 1000;
// Shorter silences are usually a peer that is waiting for its core.
constexpr Duration kTryOtherPortsAfter = std::chrono::milliseconds(20);
constexpr Duration kTryOtherRoutesAfter = std::chrono::milliseconds(2);
// A smaller window, or a shorter transfer, has too little to spread.
constexpr uint64_t kPacketsToSpray = 3;
constexpr uint64_t kBytesToSpray = 128 << 10;
constexpr Duration kPauseBetweenTransfers = std::chrono::milliseconds(1);
constexpr double kLossToAvoid = 0.01;
constexpr uint64_t kLeastTurn = 3;  // In packets.
constexpr int kTryOtherPortsAfterPathProbes = 3;
constexpr Duration kMaxPatience = std::chrono::microseconds(640);
constexpr Duration kMaxPeerLag = std::chrono::milliseconds(10);
constexpr Duration kLongestTrickle = std::chrono::microseconds(100);
// The rate of loss is an average over about this many packets.
constexpr double kLossMemory = 256;
// The rate of delivery is one over about this many rounds.
constexpr int kRateMemory = 16;

}  // namespace

Rail::Rail(const Setup& setup, ResendBackoff& backoff, Counters& counters)
    : id_(setup.id),
      remote_(setup.remote),
      backoff_(backoff),
      counters_(counters),
      mtu_(setup.usual_datagram, setup.max_datagram),
      source_ports_(setup.source_ports),
      window_(mtu_.size(), setup.peer_buffer, setup.epoch),
      routed_(setup.routed) {}

Rail::Way Rail::WayForAck() const {
  if (const Route* route = ack_route_.retraced())
    return {&route->remote, route->source_port, {.path = Spray::kPeers}};
  const Locator* alternate = ack_route_.alternate();
  return alternate != nullptr ? Way{alternate, source_ports_.for_acks_to_alternate()} : WayOf(0);
}

void Rail::MoveTo(const Locator& remote) {
  if (std::exchange(remote_, remote) == remote) return;
  std::ranges::fill(peer_outlets_, remote);
  if (spray() != nullptr) spray()->ForgetPeerPorts();
}

void Rail::OnOutlet(uint8_t outlet, const Locator& from) {
  if (outlet == 0) {
    outlets_asked_for_ = true;
  } else if (spray() != nullptr && outlet < Spray::kPorts && from != remote_ &&
             SameHostAddress(remote_, from)) {
    peer_outlets_.resize(Spray::kPorts);
    peer_outlets_[outlet] = from;
    spray()->OnPeerPort(outlet);
  }
}

bool Rail::OnAck(const wire::AckFrame& ack, Time arrived, Time now) {
  const std::optional<SentPackets::Acked> acked = sent_.OnAck(ack, arrived, backoff_);
  if (!acked) return false;
  const PacketNumber largest = next_number().Unwrap(ack.largest);
  // A packet that was rebuilt needs no resend, and is a loss all the same.
  const uint64_t rebuilt =
      std::min(ack.feedback.rebuilt - std::min(ack.feedback.rebuilt, rebuilt_), acked->packets);
  rebuilt_ = std::max(rebuilt_, ack.feedback.rebuilt);
  round_.marked_packets += ecn_.OnAck(ack.feedback, acked->capable_packets, now);
  window_.OnShare(ack.feedback.window);
  round_.acked_bytes += acked->bytes;
  if (acked->packets > 0) last_ack_ = arrived;
  round_.acked_packets += acked->packets - rebuilt;
  meter_.counters().delivered += acked->packets - rebuilt + acked->late_packets;
  meter_.counters().needlessly_resent += acked->late_packets;
  NoteFate(acked->packets - rebuilt, 0);
  if (rebuilt > 0) CountLost(rebuilt);

  // Two hosts' clocks measured the parts, so the difference can come out as nothing.
  const Duration measured = arrived - acked->largest_sent.value_or(arrived) - ack.delay;
  const Duration sample = round_trip_.Plausible(measured);
  // One pause stretches every sample of a flight, and each would raise the limit for the next.
  if (sample > Duration::zero() && (sample == measured || largest >= round_ends_)) {
    round_trip_.Add(sample);
    round_.least_round_trip = std::min(round_.least_round_trip, sample);
    round_.most_round_trip = std::max(round_.most_round_trip, sample);
  }
  mtu_.OnAck(ack, largest, now);
  if (sampler_) sampler_->OnAck(ack, largest, meter_);
  if (missed_path_probes_ > 0 && largest >= first_missed_path_probe_) {
    missed_path_probes_ = 0;
    path_probe_answered_ = true;
    mtu_.DropTo(path_probe_size_);
  }
  if (acked->packets > 0) {
    if (silent_probes_ > 0)
      patience_ = std::min(2 * patience_, kMaxPatience);  // DetectLosses() may reset it.
    mtu_.OnAcked(acked->largest_size);
    last_proof_ = acked->latest_sent;
    silent_probes_ = 0;
    meter_.OnStallEnded(std::exchange(stalled_since_, kNever), now);
  }

  // Where probes pass and data never does, the back-off must stand, or resending would spin.
  const bool data_was_lost = DetectLosses(now);
  if (acked->any_data || (acked->packets > 0 && !data_was_lost && !black_holed()))
    fruitless_probes_ = 0;
  if (acked->packets > 0 && !black_holed())
    fruitless_probes_ = std::min(fruitless_probes_, kProbesToStall);
  // A few small packets say nothing about congestion, so such a round goes on for longer.
  const bool telling = round_.acked_bytes >= mtu_.size() || round_.lost_packets > 0 ||
                       now - round_.began >= kLongestTrickle;
  round_.least_ack_delay = std::min(round_.least_ack_delay, ack.delay);
  if (acked->packets == 0 || largest < round_ends_ || !telling) return true;
  // The quickest path alone would end it before the others had been heard from.
  if (spray() == nullptr || !spray()->spread() || now - round_.began >= spray()->MeanDelay())
    EndRound(now);
  return true;
}

void Rail::NoteFate(uint64_t packets, double lost) {
  const auto weight = static_cast<double>(packets);
  loss_ += (lost - loss_) * weight / (weight + kLossMemory);
  if (loss_ < 1e-9) loss_ = 0;  // Or it would fade into denormal numbers, which are slow.
}

void Rail::CountLost(uint64_t packets) {
  round_.lost_packets += packets;
  counters_.lost += packets;
  meter_.counters().lost += packets;
  NoteFate(packets, 1);
}

void Rail::EndRound(Time now) {
  round_.uneven_loss = spray() != nullptr && spray()->HasUnevenLoss();
  round_.paths = spray() != nullptr ? spray()->PathsInUse() : 1;
  round_.share = window_.share();
  window_.set_packet_size(mtu_.size());
  window_.OnRound(round_, now);
  ecn_.OnRound(now);
  peer_lag_ = std::min({round_.least_ack_delay,
                        std::exchange(last_ack_delay_, round_.least_ack_delay), kMaxPeerLag});
  const bool calm = window_.WasCalm(round_);
  meter_.OnRound(round_.acked_packets, round_.lost_packets, calm);
  if (sampler_ && calm && round_.lost_packets > 0) sampler_->OnLoss(source_ports_.current(), now);
  if (round_.acked_bytes >= mtu_.size()) {
    recent_bytes_ += round_.acked_bytes - recent_bytes_ / kRateMemory;
    recent_time_ += now - round_.began - recent_time_ / kRateMemory;
  }
  // Faster than the window, so that it is the window that the path is tested against.
  const uint64_t paced = window_.starting() ? 2 * window_.bytes() : window_.bytes() * 5 / 4;
  pacer_.SetRate(paced, round_trip_.smoothed());
  const bool measured = window_.base().value() != kForever;
  if (measured && !window_.draining()) limit_.OnRound(round_, window_.base().value(), now);
  if (limit_.applies() && round_.bulk) pacer_.Limit(limit_.bytes_per_second());
  if (measured && !window_.draining() && source_ports_.count() > 1) Steer(now);
  round_ = {.began = now, .bulk = round_.bulk && awaiting_acks()};
  round_ends_ = next_number();
}

void Rail::Steer(Time now) {
  const bool at_bottleneck =
      round_.bulk && (limit_.applies() || (window_.at_bottleneck() &&
                                           window_.bytes() >= kPacketsToSpray * mtu_.size()));
  const bool lossy = loss_ > kLossToAvoid && may_have_many_routes();
  const bool queued = round_.bulk && bytes_sent_ - sent_before_pause_ < kBytesToSpray &&
                      may_have_many_routes() && window_.WasQueued(round_);
  if (spray() == nullptr) {
    if (!lossy && !queued && !(at_bottleneck && bytes_sent_ >= kBytesToSpray)) return;
    sent_.StartSpraying(source_ports_.count(), static_cast<float>(loss_));
  }
  spray()->OnRound(round_,
                   {at_bottleneck, queued, lossy, window_.base().value(),
                    window_.base().target() / 2, DeliveredIn(std::chrono::seconds(1))},
                   now);
}

Rail::Way Rail::WayForFragments(bool bulk, bool resend, Time now) {
  if (bulk && !std::exchange(round_.bulk, true) && limit_.applies())
    pacer_.Limit(limit_.bytes_per_second());
  Way way = bulk && spray() != nullptr ? WayOf(spray()->NextForBulk()) : WayForMessages();
  // A resend gets through even a path that drops what is ECN-capable.
  way.carriage.capable = bulk && !resend && !local() && ecn_.works(now);
  return way;
}

std::optional<Sampler::Train> Rail::TakeTrain(Time now) {
  // Their acks would pass for the answer to a path probe, which is larger.
  if (missed_path_probes_ > 0 || backoff_.active()) return std::nullopt;
  if (!routed_) return Sampler::Train{.outlet = source_ports_.current()};
  if (!sampler_)
    sampler_ = std::make_unique<Sampler>(source_ports_.count(), source_ports_.current());
  return sampler_->TakeTrain(next_number(), 4 * round_trip_.timeout() + kMaxPeerLag, meter_, now);
}

size_t Rail::scout_size() const { return bytes_sent_ >= kBytesToSpray ? mtu_.size() : 0; }

uint64_t Rail::turn() const {
  if (spray() == nullptr || !spray()->spread()) return UINT32_MAX;
  return std::max(window_.bytes() / Spray::kLanes, kLeastTurn * mtu_.size());
}

uint64_t Rail::DeliveredIn(Duration time) const {
  return static_cast<uint64_t>(static_cast<double>(recent_bytes_) *
                               (std::chrono::duration<double>(time) / recent_time_));
}

bool Rail::DetectLosses(Time now) {
  const SentPackets::Lost lost = sent_.DetectLosses(now, round_trip_.smoothed(), backoff_);
  if (lost.packets == 0) return false;
  CountLost(lost.packets);
  ecn_.OnLost(lost.capable_packets);
  patience_ = AckScheduler::kShortDelay;
  if (mtu_.OnLost(lost.largest_size)) fruitless_probes_ = 0;
  // Packets that are only just small enough can hide a black hole from the PathMtu.
  if (backoff_.active() && lost.largest_size > PathMtu::kFloor) mtu_.DropTo(PathMtu::kFloor);
  return true;
}

void Rail::OnTime(Time now) {
  if (now >= sent_.loss_deadline()) DetectLosses(now);
  if (now >= ProbeTime()) probe_due_ = true;
}

Time Rail::ProbeTime() const {
  if (!awaiting_acks()) return kNever;
  const Duration timeout = round_trip_.timeout() + 2 * peer_lag();
  // Until each source port has been tried, waiting longer would only prolong the search.
  const int spared = may_have_many_routes() ? source_ports_.count() : 0;
  const int failures = fruitless_probes_ - std::clamp(fruitless_probes_ - 1, 0, spared);
  return std::max(last_sent_, acks_.behind_until()) +
         std::max(timeout + patience_, BackOff(timeout + AckScheduler::kShortDelay, failures));
}

Time Rail::SendTime(SentRange::Kind kind) const {
  if (kind == SentRange::Kind::kNone) return kNever;
  const uint64_t express = kind == SentRange::Kind::kWhole ? kExpressPackets * mtu_.size() : 0;
  const uint64_t outstanding = sent_.bytes_in_flight() + backoff_.held_bytes(kind);
  return outstanding < window_.bytes() + express ? pacer_.release() : kNever;
}

uint64_t Rail::LongestRun(SentRange::Kind kind, Time now) const {
  const uint64_t window = window_.bytes();
  const uint64_t outstanding = sent_.bytes_in_flight() + backoff_.held_bytes(kind);
  const uint64_t size = mtu_.size();
  // A prompt ack that is overdue was not wanted, and then any length will do.
  const uint64_t between_prompts = window / kPromptAcksPerWindow;
  const uint64_t until_prompt = bytes_since_prompt_ < between_prompts
                                    ? between_prompts - bytes_since_prompt_ + size - 1
                                    : between_prompts;
  const uint64_t bytes =
      std::min({window - std::min(window, outstanding), until_prompt, pacer_.Allowance(now)});
  return std::min<uint64_t>(bytes / size, SentPackets::kMaxBurst);
}

// An ack of its own costs the peer a system call, just when it might be replying. So none is asked
// for while the window has ample room for all that there is to send.
bool Rail::WantsPromptAck(uint64_t count, uint64_t backlog) const {
  const uint64_t window = window_.bytes();
  const uint64_t bytes = count * mtu_.size();
  return (bytes_since_prompt_ + bytes) * kPromptAcksPerWindow >= window &&
         (sent_.bytes_in_flight() + bytes) * kPromptAcksPerWindow >= window &&
         sent_.bytes_in_flight() + backlog > window * 5 / 8;
}

void Rail::OnSent(SentRange sent_range, size_t size, bool prompt, bool resend, Time now,
                  uint64_t count, Carriage carriage) {
  if (resend) backoff_.OnResent(sent_range, size, now);
  // Time spent idle is no part of a round, unless it was spent waiting for the pacer.
  if (!awaiting_acks()) {
    const Duration idle =
        now - std::min(now, std::max({round_.began, last_ack_, pacer_.release()}));
    round_.began += idle;
    if (idle > kPauseBetweenTransfers) sent_before_pause_ = bytes_sent_;
  }
  sent_.Add(sent_range, size, now, count, carriage);
  pacer_.OnSent(count * size, now);
  mtu_.OnSent(size, now);
  bytes_sent_ += count * size;
  bytes_since_prompt_ = prompt ? 0 : bytes_since_prompt_ + count * size;
  last_sent_ = now;
}

uint8_t Rail::ProbeSourcePort(Time now) {
  if (silent_probes_ == 0) silent_since_ = awaiting_acks() ? last_sent_ : now;
  const Time search_from =
      may_have_many_routes()
          ? silent_since_ + kTryOtherRoutesAfter
          : After(stalled_since_, std::max(kTryOtherPortsAfter, 2 * round_trip_.timeout()));
  return now >= search_from ? source_ports_.TryAnother() : source_ports_.current();
}

void Rail::OnProbeSent(SentRange sent_range, size_t size, Time now) {
  if (!sent_range.range.empty()) backoff_.OnResent(sent_range, size, now);
  sent_.AddProbe(sent_range, size, now, /*replace=*/silent_probes_ >= kMaxRememberedProbes);
  meter_.OnProbe();
  fruitless_probes_ = std::min(fruitless_probes_ + 1, kMaxCountedProbes);
  silent_probes_ = std::min(silent_probes_ + 1, kMaxCountedProbes);
  if (silent_probes_ == kProbesToStall) stalled_since_ = now;
  round_.stalled = round_.stalled || silent_probes_ >= kProbesToStall;
  probe_due_ = false;
  last_sent_ = now;
}

Rail::PathProbe Rail::BeginPathProbe() {
  path_probe_due_ = false;
  if (missed_path_probes_ == 0) first_missed_path_probe_ = next_number();
  // The count wraps to a large number, so that the size and the source port keep changing.
  missed_path_probes_ =
      missed_path_probes_ < kMaxCountedProbes ? missed_path_probes_ + 1 : kMaxCountedProbes / 2;
  path_probe_size_ = mtu_.size();
  if (missed_path_probes_ <= kTryOtherPortsAfterPathProbes)
    return {source_ports_.current(), path_probe_size_};
  const std::array sizes = {path_probe_size_, PathMtu::kFloor,
                            std::min(path_probe_size_, Transport::kMinDatagram)};
  path_probe_size_ = sizes[missed_path_probes_ % sizes.size()];
  return {source_ports_.TryAnother(), path_probe_size_};
}

void Rail::Abandon(Time now) {
  sent_.Abandon(backoff_);
  window_.Restart();
  limit_ = {};
  pacer_ = {};
  round_ = {.began = now};
  mtu_.ClearStrikes();
  loss_ = 0;
  meter_.OnStallEnded(std::exchange(stalled_since_, kNever), now);
  meter_.OnLeft(now);
  fruitless_probes_ = silent_probes_ = 0;
  probe_due_ = false;
}

Time Rail::deadline() const {
  return probe_due_ || path_probe_due_ || outlets_asked_for_
             ? Time()
             : std::min({acks_.due(), sent_.loss_deadline(), ProbeTime()});
}

}  // namespace holdfast
