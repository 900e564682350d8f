#include "reliability/congestion_window.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/deadline.h"

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr double kInitialPackets = 32;
constexpr double kMinPackets = 4;

// Above the jitter of a busy host, and below what a short message beside a transfer would notice.
constexpr Duration kMinTarget = 500us;
// A queue that stands this long whatever we do is a longer route, or someone else's.
constexpr Duration kRebaseAfter = 1s;
// Background loss is an average over about this many packets.
constexpr double kLossMemory = 512;
// Packets lost for each one acked, at which the cause no longer matters.
constexpr uint64_t kHopelessLoss = 6;
// A round of this many packets that loses over half is no chance event, at any loss that is
// expected.
constexpr uint64_t kTellingPackets = 24;
// The deepest queue seen fades over about this many rounds.
constexpr int kDepthMemory = 256;
// A rival shows as a queue of this many targets, for this many rounds, of which next to none is
// ours.
constexpr int kRivalTargets = 4;
constexpr int kRivalRounds = 4;
constexpr Duration kCompeteFor = 2s;
constexpr double kCompetingDecrease = 0.7;  // As CUBIC's.

double Ratio(Duration part, Duration whole) {
  return static_cast<double>(part.count()) /
         static_cast<double>(std::max<int64_t>(whole.count(), 1));
}

}  // namespace

CongestionWindow::CongestionWindow(size_t packet_size, size_t peer_buffer)
    : packet_size_(static_cast<double>(packet_size)),
      peer_buffer_(std::max(static_cast<double>(peer_buffer), kMinPackets * packet_size_)),
      window_(std::min(kInitialPackets * packet_size_, peer_buffer_)) {}

void CongestionWindow::OnRound(const Round& round, Time now) {
  if (round.least_round_trip == kForever) return;
  const Duration queue = StandingQueue(round.least_round_trip, now);
  const double excess_loss = ExcessLoss(round);
  // Many senders cannot all stay under the target. Each may keep a few packets in the queue.
  const bool our_queue =
      window_ * Ratio(queue, round.least_round_trip) > kMinPackets * packet_size_;

  // One such round may be a burst. A second is a queue too shallow to show as delay.
  const bool heavy = round.lost_packets > round.acked_packets &&
                     round.lost_packets + round.acked_packets >= kTellingPackets;
  const bool overflowing = std::exchange(last_round_was_heavy_, heavy) && heavy;

  if (overflowing ||
      round.lost_packets >= kHopelessLoss * std::max<uint64_t>(round.acked_packets, 1)) {
    window_ /= 2;
    starting_ = starting_ && !overflowing;
  } else if (Competing(queue, our_queue, now)) {
    Compete(round, excess_loss, now);
  } else if (const bool too_long = queue > target() && our_queue; too_long || excess_loss > 0) {
    const double excess_delay = too_long ? Ratio(queue - target(), round.least_round_trip) : 0;
    window_ *= std::max(0.5, 1 - std::max(0.8 * excess_delay, 2 * excess_loss));
    starting_ = false;
  } else if (2 * static_cast<double>(round.acked_bytes) >= window_) {
    // A window that was not used, or that the path did not deliver, has not earned any growth.
    const bool far_below = queue < target() / 2;
    starting_ = starting_ && far_below;
    const double step = starting_ ? window_ : far_below ? window_ / 8 : 0;
    window_ = std::max(window_, std::min(window_ + step + packet_size_, Ceiling(round, now)));
  }
  window_ = std::max(window_, kMinPackets * packet_size_);
}

bool CongestionWindow::Competing(Duration queue, bool our_queue, Time now) {
  if (queue < target()) {
    competing_until_ = {};
    competing_window_ = 0;
    crowded_rounds_ = 0;
  } else if (now >= competing_until_ && queue > kRivalTargets * target() && !our_queue &&
             ++crowded_rounds_ == kRivalRounds) {
    competing_until_ = now + kCompeteFor;
    window_ = std::max(window_, competing_window_);
    crowded_rounds_ = 0;
  }
  return now < competing_until_;
}

void CongestionWindow::Compete(const Round& round, double excess_loss, Time now) {
  starting_ = false;
  // Where even one loss in a round is to be expected, only an excess means anything.
  const bool losses_are_rare = background_loss_ * static_cast<double>(round.acked_packets) < 0.25;
  if (excess_loss > 0 || (round.lost_packets > 0 && losses_are_rare)) {
    window_ *= kCompetingDecrease;
  } else if (2 * static_cast<double>(round.acked_bytes) >= window_) {
    window_ = std::max(window_, std::min(window_ + packet_size_, Ceiling(round, now)));
  }
  competing_window_ = window_;
}

Duration CongestionWindow::target() const { return std::max(kMinTarget, base_round_trip_ / 8); }

Duration CongestionWindow::StandingQueue(Duration least_round_trip, Time now) {
  base_round_trip_ = std::min(base_round_trip_, least_round_trip);
  const bool pinned =
      least_round_trip - base_round_trip_ > target() && window_ <= 2 * kMinPackets * packet_size_;
  pinned_since_ = pinned ? std::min(pinned_since_, now) : kNever;
  if (now >= After(pinned_since_, kRebaseAfter)) {
    base_round_trip_ = least_round_trip;
    pinned_since_ = kNever;
  }
  return least_round_trip - base_round_trip_;
}

bool CongestionWindow::WasCalm(const Round& round) const {
  // One stall of a host looks like a very deep queue, hence the cap.
  const Duration deep = std::max(std::min(deepest_queue_ / 2, target()), base_round_trip_ / 8);
  return round.least_round_trip != kForever && round.most_round_trip - base_round_trip_ <= deep;
}

bool CongestionWindow::CouldHaveOverflowed(const Round& round) {
  deepest_queue_ = std::max(deepest_queue_ - deepest_queue_ / kDepthMemory,
                            round.most_round_trip - base_round_trip_);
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

double CongestionWindow::Ceiling(const Round& round, Time now) const {
  const double share_on_path = std::min(1.0, Ratio(base_round_trip_, now - round.began));
  const double headroom = 2;  // The rate measured is the last window's, and must be able to rise.
  return peer_buffer_ + headroom * share_on_path * static_cast<double>(round.acked_bytes);
}

}  // namespace holdfast
