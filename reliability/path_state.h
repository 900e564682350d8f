#ifndef HOLDFAST_RELIABILITY_PATH_STATE_H_
#define HOLDFAST_RELIABILITY_PATH_STATE_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "holdfast/links.h"
#include "holdfast/time.h"

namespace holdfast {

// Whether a rail carries data, and if not, when it is probed and when it may return to service.
//
// A new rail is used as soon as it answers. One that has been down must answer several path probes,
// and more each time it fails again soon, so that a flapping link is not returned to at every
// flicker.
class PathState {
 public:
  LinkState state() const { return state_; }
  bool in_use() const { return state_ == LinkState::kInUse; }
  bool ever_worked() const { return state_ != LinkState::kUntried; }
  bool is_down() const { return state_ == LinkState::kDown; }

  // For a rail in use, this is when to check on it if it carries nothing.
  bool ProbeDue(Time now) const { return now - last_probe_ >= interval_; }
  // `missed` is how many in a row before this one went unanswered.
  void OnProbed(Time now, int missed) {
    last_probe_ = now;
    if (missed >= kMissesThatUndo) answers_ = 0;
    if (!ever_worked()) interval_ = std::min(2 * interval_, kUnprovenInterval);
  }

  // True if the rail has now answered often enough to be put in service.
  [[nodiscard]] bool OnAnswer() { return ++answers_ >= answers_needed_; }

  void Admit(Time now) {
    state_ = LinkState::kInUse;
    interval_ = kInterval;
    admitted_ = now;
  }
  // It works, and is not needed.
  void Rest() { state_ = LinkState::kResting; }

  void GoDown(Time now) {
    const bool relapse = now - admitted_ < kProbation;
    answers_needed_ = std::clamp(relapse ? 2 * answers_needed_ : 0, kMinAnswers, kMaxAnswers);
    answers_ = 0;
    state_ = LinkState::kDown;
  }

 private:
  static constexpr Duration kInterval = std::chrono::milliseconds(100);
  static constexpr Duration kUnprovenInterval = std::chrono::milliseconds(250);
  static constexpr Duration kProbation = std::chrono::seconds(10);
  static constexpr int kMinAnswers = 3;
  static constexpr int kMaxAnswers = 12;
  static constexpr int kMissesThatUndo = 3;

  LinkState state_ = LinkState::kUntried;
  int answers_ = 0;
  int answers_needed_ = 1;
  Duration interval_ = std::chrono::milliseconds(1);
  Time last_probe_;

  Time admitted_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_PATH_STATE_H_
