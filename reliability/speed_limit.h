#ifndef HOLDFAST_RELIABILITY_SPEED_LIMIT_H_
#define HOLDFAST_RELIABILITY_SPEED_LIMIT_H_

#include <cstdint>

#include "holdfast/time.h"
#include "reliability/round.h"

namespace holdfast {

// Finds the rate of a bottleneck that shows only as loss: a policer, or a buffer too shallow to
// add delay.
//
// Such loss looks like random loss, so it is told apart by experiment. When bulk data keeps losing
// more than the path's known share, the rate is limited to a little under what got through. If
// further cuts change nothing, the loss is random: it becomes the known share, and the limit is
// lifted. If the loss falls, it may have ended by itself, so the limit is lifted once. Only if that
// brings the loss back does the limit stay, and creep up until loss returns.
class SpeedLimit {
 public:
  bool applies() const { return limit_ > 0; }
  double bytes_per_second() const { return limit_; }

  void OnRound(const Round& round, Duration base_round_trip, Time now);

 private:
  // Enough rounds to judge a rate of loss by.
  struct Trial {
    bool IsOver(Duration if_clean) const;

    uint64_t bytes = 0;
    uint32_t packets = 0;
    uint32_t lost = 0;
    uint32_t rounds = 0;
    uint32_t queued_rounds = 0;
    Duration time{};
  };

  void FollowShare(uint64_t share, Time now);
  void OnExcess(double loss, double delivered, bool queued, Time now);
  void OnNoExcess(double loss, double delivered, Time now);
  Duration LongestFor(const Round& round) const;
  // Lifts it until the first excess of loss, and then it is at most `limit`.
  void Suspend(Time now, double limit);
  void Lift();

  Trial trial_;
  Time last_bulk_;
  Time last_stall_;
  Time last_cut_;
  Time confirm_by_;
  // What a full packet may add to the base round trip by itself, on a slow link. It is judged by
  // the greatest rate at which they have been sent.
  Duration own_delay_{};
  uint64_t greatest_share_ = 0;  // Of the receiver's buffer, while the limit has applied.
  double limit_ = 0;
  double suspended_limit_ = 0;
  double random_loss_ = 0;
  // Of the last trial, if it lost too much; otherwise 0.
  double excess_loss_ = 0;
  double excess_delivered_ = 0;
  uint16_t trials_ = 0;
  uint8_t clean_trials_ = 0;  // Since the last cut.
  uint8_t futile_cuts_ = 0;
  bool confirmed_ = false;
  bool settling_ = false;  // What was sent before the last cut is still being acked.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_SPEED_LIMIT_H_
