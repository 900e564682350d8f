#include "reliability/rail.h"

#include <algorithm>
#include <optional>

namespace holdfast {
namespace {

// Small messages and controls may pass a window that bulk data has filled, by this many packets.
constexpr uint64_t kExpressPackets = 4;
constexpr uint64_t kPromptAcksPerWindow = 4;
constexpr int kMaxRememberedProbes = 128;

}  // namespace

Rail::Rail(const Path& path, CargoOwner& owner, Counters& counters)
    : remote_(path.remote),
      max_datagram_(path.max_datagram),
      owner_(owner),
      counters_(counters),
      window_(path.max_datagram, path.peer_buffer) {}

bool Rail::OnAck(const wire::AckFrame& ack, Time arrived, Time now) {
  const std::optional<SentPackets::Acked> acked = sent_.OnAck(ack, arrived, owner_);
  if (!acked) return false;
  round_.acked_bytes += acked->bytes;
  round_.acked_packets += acked->packets;

  // Two hosts' clocks measured the parts, so the difference can come out as nothing.
  const Duration sample = arrived - acked->largest_sent.value_or(arrived) - ack.delay;
  if (sample > Duration::zero()) {
    round_trip_.Add(sample);
    round_.least_round_trip = std::min(round_.least_round_trip, sample);
    round_.most_round_trip = std::max(round_.most_round_trip, sample);
  }
  // Where probes pass and data never does, the back-off must stand, or resending would spin.
  const bool data_was_lost = DetectLosses(now);
  if (acked->any_cargo || (acked->packets > 0 && !data_was_lost)) unanswered_probes_ = 0;
  if (acked->packets > 0 && next_number().Unwrap(ack.largest) >= round_ends_) EndRound(now);
  return true;
}

void Rail::EndRound(Time now) {
  window_.OnRound(round_, now);
  // Faster than the window, so that it is the window that the path is tested against.
  const uint64_t paced = window_.starting() ? 2 * window_.bytes() : window_.bytes() * 5 / 4;
  pacer_.SetRate(paced, round_trip_.smoothed());
  round_ = {.began = now};
  round_ends_ = next_number();
}

bool Rail::DetectLosses(Time now) {
  const uint64_t lost = sent_.DetectLosses(now, round_trip_.smoothed(), owner_);
  round_.lost_packets += lost;
  counters_.lost += lost;
  return lost > 0;
}

void Rail::OnTime(Time now) {
  if (now >= sent_.loss_deadline()) DetectLosses(now);
  if (now >= ProbeTime()) probe_due_ = true;
}

Time Rail::ProbeTime() const {
  if (!awaiting_acks()) return kNever;
  return last_sent_ + BackOff(round_trip_.timeout() + AckScheduler::kMaxDelay, unanswered_probes_);
}

Time Rail::SendTime(Cargo::Kind kind) const {
  if (kind == Cargo::Kind::kNone) return kNever;
  const uint64_t express = kind == Cargo::Kind::kWhole ? kExpressPackets * max_datagram_ : 0;
  return sent_.bytes_in_flight() < window_.bytes() + express ? pacer_.release() : kNever;
}

bool Rail::WantsPromptAck() const {
  return (bytes_since_prompt_ + max_datagram_) * kPromptAcksPerWindow >= window_.bytes() &&
         (sent_.bytes_in_flight() + max_datagram_) * kPromptAcksPerWindow >= window_.bytes();
}

void Rail::OnSent(const Cargo& cargo, size_t size, bool prompt, Time now) {
  sent_.Add(cargo, size, now);
  pacer_.OnSent(size, now);
  bytes_since_prompt_ = prompt ? 0 : bytes_since_prompt_ + size;
  last_sent_ = now;
}

void Rail::OnProbeSent(const Cargo& cargo, size_t size, Time now) {
  const bool replace = unanswered_probes_ == kMaxRememberedProbes;
  sent_.AddProbe(cargo, size, now, replace);
  if (!replace) ++unanswered_probes_;
  probe_due_ = false;
  last_sent_ = now;
}

Time Rail::deadline() const {
  return probe_due_ ? Time() : std::min({acks_.due(), sent_.loss_deadline(), ProbeTime()});
}

}  // namespace holdfast
