#ifndef HOLDFAST_RELIABILITY_SPREAD_TRIAL_H_
#define HOLDFAST_RELIABILITY_SPREAD_TRIAL_H_

#include <chrono>
#include <cstdint>

#include "holdfast/time.h"

namespace holdfast {

// Judges whether spreading a rail over several paths makes it faster. It does not if the queues
// that differ are those of a scheduler in front of one link.
//
// A verdict of no gain forbids spreading for a while. A host's pause can bring one about, so it is
// checked against the rate on one path afterwards, and withdrawn if that is lower.
class SpreadTrial {
 public:
  bool Forbids(Time now) const { return now < forbidden_until_; }

  // Each rate is an average over recent rounds. `pressed` is whether the network limits it.
  void OnRoundOnOnePath(uint64_t rate, bool pressed) {
    rounds_spread_ = 0;
    if (rounds_to_settle_ == 0) {
      rate_on_one_path_ = rate;
    } else if (--rounds_to_settle_ == 0 && pressed && Gains(rate_spread_, rate)) {
      forbidden_until_ = {};
    }
  }

  // False if the lanes should gather.
  bool OnSpreadRound(uint64_t rate, bool pressed, Time now) {
    rounds_to_settle_ = kRoundsToSettle;
    rate_spread_ = rate;
    if (gain_shown_ || !pressed || ++rounds_spread_ != kRoundsToShowGain) return true;
    gain_shown_ = Gains(rate, rate_on_one_path_);
    if (!gain_shown_) forbidden_until_ = now + kRetryAfter;
    return gain_shown_;
  }

  void OnGathered() { gain_shown_ = false; }

 private:
  static constexpr uint32_t kRoundsToShowGain = 128;
  // Until the average has forgotten that the lanes were spread.
  static constexpr uint32_t kRoundsToSettle = 48;
  static constexpr Duration kRetryAfter = std::chrono::seconds(4);

  static bool Gains(uint64_t rate, uint64_t over) { return rate > over + over / 8; }

  uint64_t rate_on_one_path_ = 0;
  uint64_t rate_spread_ = 0;
  Time forbidden_until_;
  uint32_t rounds_spread_ = 0;
  uint32_t rounds_to_settle_ = 0;
  bool gain_shown_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_SPREAD_TRIAL_H_
