#ifndef HOLDFAST_RELIABILITY_KEEP_ALIVE_H_
#define HOLDFAST_RELIABILITY_KEEP_ALIVE_H_

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "holdfast/time.h"
#include "wire/frames.h"

namespace holdfast {

// Times one connection's keep-alives. Both ends send them, since a firewall or NAT that has
// forgotten a flow learns it again only from the inside. So a flow is closed for one interval at
// most, however short their memory.
//
// The interval grows with the number of connections at the busier end, so that an endpoint sends
// and gets about ten a second until it has 600.
class KeepAlive {
 public:
  // `crowd` counts the endpoint's objects of this class, and outlives them.
  explicit KeepAlive(size_t& crowd) : crowd_(crowd) { ++crowd_; }
  KeepAlive(const KeepAlive&) = delete;
  KeepAlive& operator=(const KeepAlive&) = delete;
  ~KeepAlive() { --crowd_; }

  Time deadline() const { return due_; }
  wire::KeepAliveFrame frame() const { return {told_}; }

  // Call it at the deadline. True if one is to be sent.
  [[nodiscard]] bool OnTime(Time now) {
    const bool started = due_ != Time();
    // Deadlines are rounded, so that one wake-up serves many connections.
    Duration grain = kShortest / 4;
    while (8 * grain <= interval()) grain *= 2;
    due_ = now + interval();
    due_ -= due_.time_since_epoch() % grain;
    if (started) told_ = wanted();
    return started;
  }

  void OnPeers(const wire::KeepAliveFrame& frame, Time now) {
    asked_ = std::min(frame.interval, kLongest);
    if (2 * std::max(asked_, told_) < wanted()) due_ = now;  // Ours tells it to send fewer.
  }

 private:
  static constexpr Duration kShortest = std::chrono::seconds(1);
  static constexpr Duration kLongest = std::chrono::seconds(60);
  static constexpr Duration kPerConnection = std::chrono::milliseconds(100);

  Duration wanted() const {
    return std::clamp(static_cast<Duration::rep>(crowd_) * kPerConnection, kShortest, kLongest);
  }
  Duration interval() const { return std::max(wanted(), asked_); }

  size_t& crowd_;
  Duration asked_{};  // By the peer.
  Duration told_{};   // To the peer.
  Time due_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_KEEP_ALIVE_H_
