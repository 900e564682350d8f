#ifndef HOLDFAST_CONNECTION_LIVENESS_H_
#define HOLDFAST_CONNECTION_LIVENESS_H_

#include <algorithm>
#include <chrono>
#include <utility>

#include "holdfast/time.h"

namespace holdfast {

// When to give up on a peer.
struct Patience {
  Duration timeout = kForever;
  // Whether a peer is lost once its host keeps saying that its port is closed.
  bool trusts_icmp = true;
};

// Decides whether a peer is dead. It runs only while something is awaited from the peer.
//
// Silence is counted in ticks that we were awake for: after our own pause, the peer gets its full
// time to answer.
class Liveness {
 public:
  enum class Verdict { kAlive, kProbe, kTimedOut };

  explicit Liveness(Duration timeout) : timeout_(timeout) {}

  Time deadline() const { return awaiting_ ? last_tick_ + interval() : kNever; }

  Duration silence() const { return silence_; }

  void OnHeard(Time now) {
    Restart(now);
    first_refusal_ = kNever;
  }

  Verdict OnTime(Time now, bool awaiting) {
    if (!awaiting_) Restart(now);
    awaiting_ = awaiting;
    if (now < deadline()) return Verdict::kAlive;
    silence_ += std::min(now - last_tick_, 2 * interval());
    last_tick_ = now;
    return silence_ >= timeout_ ? Verdict::kTimedOut : Verdict::kProbe;
  }

  // The peer's host says that nothing listens at its port. True once it has kept saying so, with no
  // word from the peer in between. It takes longer if some rails are merely silent.
  [[nodiscard]] bool OnRefused(Time now, bool on_every_rail) {
    first_refusal_ = std::min(first_refusal_, now);
    // The peer's last datagrams can be read after the first refusals, and the next takes a second.
    const bool again = now - std::exchange(last_refusal_, now) <= kRefusalMemory;
    if (on_every_rail && again && silence_ >= 2 * kProbeInterval) return true;
    return now - first_refusal_ >= (on_every_rail ? kRefusedFor : kPartlyRefusedFor);
  }

 private:
  static constexpr Duration kProbeInterval = std::chrono::milliseconds(400);
  static constexpr Duration kMinProbeInterval = std::chrono::milliseconds(1);
  // Linux sends six ICMP errors at once and then one a second, so more would take much longer.
  static constexpr Duration kRefusedFor = std::chrono::milliseconds(100);
  static constexpr Duration kPartlyRefusedFor = std::chrono::seconds(5);
  static constexpr Duration kRefusalMemory = std::chrono::seconds(2);

  Duration interval() const { return std::clamp(timeout_ / 4, kMinProbeInterval, kProbeInterval); }

  void Restart(Time now) {
    last_tick_ = now;
    silence_ = {};
  }

  Duration timeout_;
  Duration silence_{};
  Time last_tick_;
  Time first_refusal_ = kNever;
  Time last_refusal_;
  bool awaiting_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_LIVENESS_H_
