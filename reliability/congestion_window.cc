#include "reliability/congestion_window.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace holdfast {
namespace {

constexpr double kInitialPackets = 32;
constexpr double kMinPackets = 4;
constexpr double kMinPacketsInACrowd = 0.125;
// Slight random loss gives a few rounds that look like overflows. Each after those halves the least
// window, and one is forgotten for every so many packets that get through.
constexpr double kChanceOverflows = 3;
constexpr double kMostOverflows = 10;
constexpr double kPacketsToForgetAnOverflow = 4096;

// Background loss is an average over about this many packets.
constexpr double kLossMemory = 512;
// Packets lost for each one acked, at which the cause no longer matters.
constexpr uint64_t kHopelessLoss = 6;
// A round of this many packets that loses over half is no chance event, at any loss that is
// expected.
constexpr uint64_t kTellingPackets = 24;
// The deepest queue seen fades over about this many rounds.
constexpr int kDepthMemory = 256;
constexpr double kMarkMemory = 8;           // In rounds.
constexpr double kDecrease = 0.7;           // At a loss, as CUBIC's.
constexpr double kDrainedPath = 0.75;       // How full a drain leaves the path,
constexpr double kDrainedKnownPath = 0.95;  // and one whose base the last drain confirmed.

double Ratio(Duration part, Duration whole) {
  return static_cast<double>(part.count()) /
         static_cast<double>(std::max<int64_t>(whole.count(), 1));
}

}  // namespace

CongestionWindow::CongestionWindow(size_t packet_size, size_t peer_buffer, Duration epoch)
    : packet_size_(static_cast<double>(packet_size)),
      peer_buffer_(std::max(static_cast<double>(peer_buffer), kMinPackets * packet_size_)),
      window_(std::min(kInitialPackets * packet_size_, peer_buffer_)),
      bytes_(static_cast<uint64_t>(window_)),
      base_(epoch) {}

void CongestionWindow::Restart() {
  *this = {static_cast<size_t>(packet_size_), static_cast<size_t>(peer_buffer_), base_.epoch()};
}

void CongestionWindow::OnRound(const Round& round, Time now) {
  if (round.least_round_trip == kForever) return;
  const auto acked = static_cast<double>(round.acked_bytes);
  // A window that was not used, or that the path did not deliver, has not earned any growth.
  const bool used = 2 * acked >= Allowed();
  const bool was_draining = base_.draining();
  const bool had_rival = base_.has_rival();
  base_.OnRound(round.least_round_trip, used, now);

  if (!was_draining) {
    const Duration queue = round.least_round_trip - base_.value();
    on_path_ =
        std::max(on_path_ * 7 / 8, acked * std::min(1.0, Ratio(base_.value(), now - round.began)));
    if (on_path_ < 1) on_path_ = 0;
    if (queue < 2 * base_.target() || base_.has_rival())
      peak_ = std::max(peak_, std::min(window_, acked));
    Adjust(round, queue, used);
    drain_share_ = (base_.settled() ? kDrainedKnownPath : kDrainedPath) *
                   Ratio(base_.value(), round.least_round_trip);
    const bool pressed =
        used && (queue > base_.target() / 2 || rounds_since_overflow_ < kGentleRounds);
    pressure_ = std::clamp(pressure_ + (pressed ? 1 : -1), 0, 2 * kSteadyPressure);
  } else if (!base_.draining()) {
    // What was given up was given for a queue that is not ours.
    if (base_.has_rival() && !had_rival) window_ = std::max(window_, peak_);
    peak_ = 0;
  }
  Publish();
}

void CongestionWindow::Adjust(const Round& round, Duration queue, bool used) {
  const double excess_loss = ExcessLoss(round);
  const auto acked = static_cast<double>(round.acked_packets);
  const double marked =
      std::min(1.0, static_cast<double>(round.marked_packets) / std::max(acked, 1.0));
  if (overflow_window_ > 0) marked_share_ += (marked + 1e-6 - marked_share_) / kMarkMemory;
  overflows_ =
      round.uneven_loss ? 0 : std::max(overflows_ - acked / kPacketsToForgetAnOverflow, 0.0);
  if (round.lost_packets > 0 && (marked > 0 || !WasCalm(round)))
    overflows_ =
        std::min(overflows_ + (round.lost_packets < round.acked_packets ? 1 : 2), kMostOverflows);
  rounds_since_overflow_ = std::min(rounds_since_overflow_ + 1, kGentleRounds);

  // One such round may be a burst. A second is a queue too shallow to show as delay.
  const bool heavy = round.lost_packets > round.acked_packets &&
                     round.lost_packets + round.acked_packets >= kTellingPackets;
  const bool overflowing = std::exchange(last_round_was_heavy_, heavy) && heavy;
  // Where even one loss in a round is to be expected, only an excess means anything.
  const bool telling_loss = round.lost_packets > 0 && background_loss_ * acked < 0.25;
  const bool crowded = queue > 2 * base_.target() || (base_.has_rival() && queue > base_.target());
  const double in_use = std::min(window_, 2 * static_cast<double>(round.acked_bytes));
  // Many senders cannot all stay under the target. Each may keep a few packets in the queue. So may
  // each path, since on a slow link the time to send a packet passes for a queue.
  const double may_queue = (kMinPackets + 2 * (round.paths - 1)) * packet_size_;
  const bool too_long = queue > base_.target() && !base_.has_rival() &&
                        in_use * Ratio(queue, round.least_round_trip) > may_queue;
  const double for_delay =
      too_long ? 0.8 * Ratio(queue - base_.target(), round.least_round_trip) : 0;

  if (overflowing ||
      round.lost_packets >= kHopelessLoss * std::max<uint64_t>(round.acked_packets, 1)) {
    Shrink(0.5, kMinPackets);
    starting_ = starting_ && !overflowing;
  } else if (crowded && (telling_loss || excess_loss > 0)) {
    // The next round's losses are of the same overflow.
    if (rounds_since_overflow_ > 1) OnOverflow(kDecrease);
  } else if (marked > 0 || excess_loss > 0) {
    OnOverflow(1 - std::max({for_delay, 2 * excess_loss, marked > 0 ? marked_share_ / 2 : 0}));
  } else if (too_long) {
    Shrink(1 - for_delay, kMinPackets);
    starting_ = false;
  } else if (used) {
    Grow(queue);
  }
}

void CongestionWindow::Grow(Duration queue) {
  const bool far_below = queue < base_.target() / 2;
  starting_ = starting_ && far_below;
  double step = std::min(packet_size_, window_) + (far_below ? window_ / 8 : 0);
  if (starting_) step = window_ + std::min(packet_size_, window_ / 8);
  const bool near_overflow =
      rounds_since_overflow_ < kGentleRounds && window_ > 0.6 * overflow_window_;
  // Small windows take small steps, or a crowd of them would overflow every few rounds. They take
  // larger ones in proportion, so that shares even out.
  if (near_overflow || (window_ < kMinPackets * packet_size_ && !far_below)) {
    const bool crowded = queue > 2 * base_.target() && !base_.has_rival();
    const int boldness = crowded ? 2 : 6 + rounds_since_overflow_;
    step = std::min(packet_size_, std::sqrt(window_ * packet_size_) * boldness / 256);
  }
  window_ = std::max(window_, std::min(window_ + step, Ceiling()));
}

void CongestionWindow::Shrink(double factor, double least_packets) {
  window_ =
      std::max(window_ * std::max(factor, 0.5), std::min(window_, least_packets * packet_size_));
}

void CongestionWindow::OnOverflow(double factor) {
  overflow_window_ = window_;
  rounds_since_overflow_ = 0;
  starting_ = false;
  Shrink(factor, std::clamp(kMinPackets * std::exp2(kChanceOverflows - overflows_),
                            kMinPacketsInACrowd, kMinPackets));
  peak_ = std::min(peak_, kDecrease * peak_ + window_ * (1 - kDecrease));
}

void CongestionWindow::TakeShare(uint64_t share) {
  share_ = share;
  // Senders that begin together share one first window, since they share the peer's link too.
  if (share != 0 && base_.value() == kForever)
    window_ = std::min(
        window_,
        packet_size_ *
            std::max(kMinPackets, 2 * kInitialPackets * static_cast<double>(share) / peer_buffer_));
  Publish();
}

// The window itself stays, so that a sender whose turn has come need not regrow it.
double CongestionWindow::Allowed() const {
  return share_ != 0 ? std::min(window_, std::max(Ceiling(), kMinPacketsInACrowd * packet_size_))
                     : window_;
}

void CongestionWindow::Publish() {
  const double allowed = Allowed();
  bytes_ = static_cast<uint64_t>(
      draining() ? std::max(allowed * drain_share_, std::min(allowed, packet_size_)) : allowed);
}

bool CongestionWindow::WasCalm(const Round& round) const {
  // One stall of a host looks like a very deep queue, hence the cap.
  const Duration deep = std::max(std::min(deepest_queue_ / 2, base_.target()), base_.value() / 8);
  return round.least_round_trip != kForever && round.most_round_trip - base_.value() <= deep;
}

bool CongestionWindow::CouldHaveOverflowed(const Round& round) {
  deepest_queue_ = std::max(deepest_queue_ - deepest_queue_ / kDepthMemory,
                            round.most_round_trip - base_.value());
  return !WasCalm(round) && window_ > 2 * kMinPackets * packet_size_;
}

// The share of the round's packets lost beyond what background loss explains.
double CongestionWindow::ExcessLoss(const Round& round) {
  const auto lost = static_cast<double>(round.lost_packets);
  const double packets = lost + static_cast<double>(round.acked_packets);
  if (packets == 0) return 0;
  if (!CouldHaveOverflowed(round)) {
    background_evidence_ = std::min(background_evidence_, kLossMemory) + packets;
    background_loss_ += (lost / packets - background_loss_) * packets / background_evidence_;
    return 0;
  }
  // Chance stays within three standard deviations, which for rare events is a square root.
  const double expected = packets * background_loss_;
  return lost > expected + 3 * std::sqrt(expected) + 2 ? (lost - expected) / packets : 0;
}

double CongestionWindow::Ceiling() const {
  const double headroom = 2;  // The rate measured is the last window's, and must be able to rise.
  const double buffer =
      share_ == 0 ? peer_buffer_ : std::min(static_cast<double>(share_), peer_buffer_);
  return buffer + headroom * on_path_;
}

}  // namespace holdfast
