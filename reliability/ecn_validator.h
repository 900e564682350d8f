#ifndef HOLDFAST_RELIABILITY_ECN_VALIDATOR_H_
#define HOLDFAST_RELIABILITY_ECN_VALIDATOR_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "holdfast/time.h"
#include "wire/frames.h"

namespace holdfast {

// Decides whether one rail's packets may be ECN-capable, and reads the marks out of its acks.
//
// A path that clears the field would hide its marks, and one that drops such packets loses them
// all. Either turns ECN off, for twice as long each time.
class EcnValidator {
 public:
  bool works(Time now) const { return now >= off_until_; }

  // `capable` such packets were newly acked. Returns how many more have been marked.
  uint64_t OnAck(const wire::Feedback& feedback, uint64_t capable, Time now) {
    if (capable > 0) lost_in_a_row_ = rounds_of_loss_ = 0;
    acked_ += capable;
    accounted_ = std::max(accounted_, feedback.capable + feedback.rebuilt);
    if (acked_ - excused_ > accounted_ + kTellingPackets) {
      excused_ = acked_ - accounted_;
      TurnOff(now);
    }
    const uint64_t before = std::exchange(marked_, std::max(marked_, feedback.marked));
    return marked_ - before;
  }

  void OnLost(uint64_t capable) { lost_in_a_row_ += capable; }
  // One overflow can lose as many in a row, but not round after round.
  void OnRound(Time now) {
    if (lost_in_a_row_ <= kTellingPackets || ++rounds_of_loss_ < kTellingRounds) return;
    lost_in_a_row_ = rounds_of_loss_ = 0;
    TurnOff(now);
  }

 private:
  static constexpr uint64_t kTellingPackets = 24;
  static constexpr uint64_t kTellingRounds = 6;
  static constexpr Duration kLongestOff = std::chrono::minutes(1);

  void TurnOff(Time now) {
    if (!works(now)) return;
    if (now > off_until_ + kLongestOff) off_for_ = {};
    off_for_ = std::clamp<Duration>(2 * off_for_, std::chrono::milliseconds(250), kLongestOff);
    off_until_ = now + off_for_;
  }

  uint64_t acked_ = 0;
  uint64_t accounted_ = 0;  // By the peer.
  uint64_t excused_ = 0;    // Were cleared, and have been acted on.
  uint64_t marked_ = 0;
  uint64_t lost_in_a_row_ = 0;
  uint64_t rounds_of_loss_ = 0;
  Time off_until_;
  Duration off_for_{};
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_ECN_VALIDATOR_H_
