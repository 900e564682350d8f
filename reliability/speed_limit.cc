#include "reliability/speed_limit.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <utility>

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr uint32_t kTrialPackets = 512;
constexpr uint32_t kTrialLosses = 32;
constexpr Duration kTrialTime = 500ms;
constexpr Duration kCleanTrialTime = 50ms;
constexpr Duration kFirstCleanTrialTime = 5ms;
constexpr uint32_t kTrialRounds = 4;
// So that a black hole, which delivers nothing, fills only one trial.
constexpr uint64_t kTrialBytes = 12'000;
// A slow policer would drop a thousand packets before it had passed as much.
constexpr uint32_t kManyLosses = 48;
constexpr uint64_t kLargestPacket = 9216;
constexpr double kLeastLimit = 125'000;

constexpr double kToleratedLoss = 0.015;
constexpr double kCut = 0.9;
constexpr uint8_t kFutileCuts = 1;  // After the first.
// Other senders to the same peer take up what we leave, until they have slowed down too. So a
// sender that has seen a bottleneck, or loses this much, waits before it calls the loss random.
constexpr uint8_t kTrialsToWaitInACrowd = 8;
constexpr double kLossOfACrowd = 0.15;
// Such loss is seldom random. It may go on until every sender at a policer has slowed down.
constexpr double kCrushingLoss = 0.4;
constexpr Duration kWaitForOthers = 400ms;
// Nor is heavy loss beside a queue that stands although we have slowed down.
constexpr double kHeavyLoss = 0.08;
constexpr Duration kStandingQueue = 50us;
constexpr Duration kWaitForQueue = 2s;
// The limit grows by this much a trial until it is back where loss began, and then ever faster.
constexpr double kCreep = 0.015;
constexpr uint8_t kTrialsOfCreep = 9;
// Loss that was taken for random may have been others' congestion, so it is put to the test again.
constexpr uint16_t kTrialsBetweenTests = 512;
constexpr Duration kConfirmWithin = 1s;
constexpr Duration kStallsApart = 200ms;
constexpr Duration kForgetAfter = 2s;

}  // namespace

bool SpeedLimit::Trial::IsOver(Duration if_clean) const {
  if (time <= Duration::zero() || bytes == 0) return false;
  if (lost == 0 && time >= if_clean && rounds >= kTrialRounds) return true;
  if (lost >= kManyLosses && bytes >= kTrialBytes / 10) return true;
  return bytes >= kTrialBytes && (packets >= kTrialPackets || lost >= kTrialLosses ||
                                  (time >= kTrialTime && rounds >= kTrialRounds));
}

// A round that took longer held a pause of one of the hosts, which is no fault of the path's.
Duration SpeedLimit::LongestFor(const Round& round) const {
  const auto sent = static_cast<double>(round.acked_bytes + kLargestPacket * round.lost_packets);
  const std::chrono::duration<double> paced(applies() ? 2 * sent / limit_ : 0);
  return 4 * round.most_round_trip + 1ms + std::chrono::duration_cast<Duration>(paced);
}

void SpeedLimit::OnRound(const Round& round, Duration base_round_trip, Time now) {
  if (!round.bulk) {
    if (applies() && now > last_bulk_ + kForgetAfter) Lift();
    return;
  }
  last_bulk_ = now;
  FollowShare(round.share, now);
  // What one outage loses says nothing about rates.
  const bool outage = round.stalled && now - std::exchange(last_stall_, now) > kStallsApart;
  if (std::exchange(settling_, false) || outage) return;
  trial_.bytes += round.acked_bytes;
  const auto lost = static_cast<uint32_t>(round.uneven_loss ? 0 : round.lost_packets);
  trial_.packets += static_cast<uint32_t>(round.acked_packets) + lost;
  trial_.lost += lost;
  trial_.time += std::min(now - round.began, LongestFor(round));
  ++trial_.rounds;
  if (round.least_round_trip > base_round_trip * 5 / 4 + own_delay_ + kStandingQueue)
    ++trial_.queued_rounds;
  if (!trial_.IsOver(confirmed_ ? kCleanTrialTime : kFirstCleanTrialTime)) return;

  const Trial trial = std::exchange(trial_, {});
  const double packets = trial.packets;
  const double delivered =
      static_cast<double>(trial.bytes) / std::chrono::duration<double>(trial.time).count();
  if (!applies())
    own_delay_ = std::min(own_delay_ > Duration::zero() ? own_delay_ : kForever,
                          trial.time * 3 / 2 / trial.packets);
  const double expected = packets * random_loss_;
  const double plausible = expected + 4 * std::sqrt(expected) + 4 + packets * kToleratedLoss;
  if (trial.lost > plausible) {
    OnExcess(trial.lost / packets, delivered, 2 * trial.queued_rounds > trial.rounds, now);
  } else {
    OnNoExcess(trial.lost / packets, delivered, now);
  }
  if (random_loss_ > 2 * kToleratedLoss && ++trials_ >= kTrialsBetweenTests) {
    trials_ = 0;
    random_loss_ = 0;
  }
}

// A limit that was found in a crowd does not hold once our first turn has come, or many have left.
void SpeedLimit::FollowShare(uint64_t share, Time now) {
  const bool leapt = greatest_share_ != 0 && (share == 0 || share > greatest_share_ * 5 / 2);
  if (leapt && applies()) Suspend(now, std::numeric_limits<double>::max());
  if (leapt || greatest_share_ == 0 || (!applies() && now >= confirm_by_)) greatest_share_ = share;
}

void SpeedLimit::OnExcess(double loss, double delivered, bool queued, Time now) {
  const double before = std::exchange(excess_loss_, loss);
  const double delivered_before = std::exchange(excess_delivered_, delivered);
  double next = delivered / (1 - random_loss_);
  const bool first_cut = !applies();
  const bool crushing = loss > kCrushingLoss;
  // After so deep a cut, random loss would have let far less through.
  const bool bottleneck_shows = crushing && delivered > 0.8 * delivered_before;
  const bool crowded = queued && loss > kHeavyLoss && applies();
  confirmed_ = confirmed_ || crowded;
  if (!applies()) {
    confirmed_ = now < confirm_by_;
    if (before == 0 && !confirmed_) return;  // One such trial may be a burst.
    if (!crushing && before > 0) next = std::max(next, delivered_before / (1 - random_loss_));
    limit_ = next = confirmed_ ? std::min(next, suspended_limit_ / kCut) : next;
  } else if (bottleneck_shows || loss < before * 2 / 3 || loss > before * 2) {
    futile_cuts_ = 0;
  } else if (futile_cuts_ < kFutileCuts) {
    ++futile_cuts_;
    // Beside senders that have yet to find their own limits, little of ours gets through.
    next = std::max(next, limit_ * 0.7);
  } else if (greatest_share_ != 0 && futile_cuts_ < kTrialsToWaitInACrowd &&
             (confirmed_ || loss > kLossOfACrowd)) {
    ++futile_cuts_;
    return;
  } else if ((crushing || crowded) &&
             now < last_cut_ + (crowded ? kWaitForQueue : kWaitForOthers)) {
    return;
  } else {
    random_loss_ = std::min((loss + before) / 2, 0.9);
    confirm_by_ = {};
    return Lift();
  }
  limit_ = std::max(kCut * std::min(limit_, next), kLeastLimit);
  // What got through with no limit is a poor guide to where loss begins, so there is no need to
  // creep.
  clean_trials_ = first_cut ? kTrialsOfCreep : 0;
  settling_ = true;
  last_cut_ = now;
}

void SpeedLimit::OnNoExcess(double loss, double delivered, Time now) {
  // Loss under a limit that has crept up may be congestion. Just after a cut it is not.
  const bool just_cut = std::exchange(excess_loss_, 0) > 0 && applies();
  if (just_cut || !applies() || loss < random_loss_)
    random_loss_ += (loss - random_loss_) / (just_cut ? 2 : 8);
  if (random_loss_ < 1e-9) random_loss_ = 0;
  futile_cuts_ = 0;
  if (!applies()) return;
  if (!confirmed_) return Suspend(now, limit_);
  confirm_by_ = {};
  if (limit_ * (1 - loss) > 2 * delivered) return Lift();
  if (loss > 2 * random_loss_ + kToleratedLoss / 2) return;  // It is at the bottleneck's rate.
  clean_trials_ = std::min<uint8_t>(clean_trials_ + 1, kTrialsOfCreep + 6);
  limit_ *= 1 + std::ldexp(kCreep, std::max(clean_trials_ - kTrialsOfCreep, 0));
}

void SpeedLimit::Suspend(Time now, double limit) {
  suspended_limit_ = limit;
  confirm_by_ = now + kConfirmWithin;
  settling_ = true;
  Lift();
}

void SpeedLimit::Lift() {
  limit_ = excess_loss_ = 0;
  futile_cuts_ = 0;
  confirmed_ = false;
}

}  // namespace holdfast
