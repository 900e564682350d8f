#ifndef HOLDFAST_CONNECTION_BURST_DETECTOR_H_
#define HOLDFAST_CONNECTION_BURST_DETECTOR_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "holdfast/time.h"

namespace holdfast {

// Decides whether a post leaves at once, or is held for the program's next poll so that it can
// share a datagram. It is held if it closely follows another, with no poll between them; or if
// the last burst was long, since this is then likely to begin another.
//
// That pays only if the program does poll soon. One that sends twice and then computes would have
// its second message wait for the background thread. So after a hold that lasted too long, nothing
// is held for a while, and for twice as long each time.
class BurstDetector {
 public:
  // True if a post joins others that are being held. That needs no look at the clock.
  bool Join() {
    if (held_ > 0) ++held_;
    return held_ > 0;
  }

  // True if the post is to be held. `polls` is how many the program has made.
  bool OnPost(uint64_t polls, Time now) {
    const bool follows = polls == polls_ && now - began_ < kBurstWindow;
    if (!follows && held_ > 0) return false;
    if (!follows) {
      began_ = now;
      polls_ = polls;
    }
    if (!(follows || std::exchange(last_was_long_, false)) || now < holds_from_) return false;
    ++held_;
    return true;
  }

  // Whatever was held is leaving.
  void OnRelease(Time now) {
    if (held_ == 0) return;
    last_was_long_ = std::exchange(held_, 0) >= kLongBurst;
    if (now - began_ < kTooLong) {
      pause_ -= pause_ / kTimelyHoldsToForgive;
      return;
    }
    pause_ = std::clamp<Duration>(2 * pause_, kShortestPause, kLongestPause);
    holds_from_ = now + pause_;
  }

 private:
  static constexpr Duration kBurstWindow = std::chrono::microseconds(50);
  static constexpr uint32_t kLongBurst = 16;
  static constexpr Duration kTooLong = std::chrono::microseconds(300);
  static constexpr Duration kShortestPause = std::chrono::milliseconds(1);
  static constexpr Duration kLongestPause = std::chrono::seconds(2);
  static constexpr int kTimelyHoldsToForgive = 64;

  Time began_;          // When a post last left at once,
  uint64_t polls_ = 0;  // and how many polls there had been by then.
  Time holds_from_;
  Duration pause_{};
  uint32_t held_ = 0;
  bool last_was_long_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_BURST_DETECTOR_H_
