#ifndef HOLDFAST_RELIABILITY_BASE_ROUND_TRIP_H_
#define HOLDFAST_RELIABILITY_BASE_ROUND_TRIP_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "holdfast/time.h"

namespace holdfast {

// A rail's round trip when no queue stands in it, and whether a rival keeps one standing.
//
// Any shorter sample lowers it. Only a drain can raise it: now and then a sender that has been
// keeping a queue holds back for two rounds. All senders do so at the same moments of the wall
// clock, so a queue that they share empties, and one that came late sees the same base as the rest.
//
// Delay that outlasts a drain is a rival's queue or a longer route. A queue varies from one drain
// to the next, and a route does not. Until that shows, it is taken for a rival.
class BaseRoundTrip {
 public:
  // `epoch` is what turns a Time into the time since 1970.
  explicit BaseRoundTrip(Duration epoch) : epoch_(epoch) {}

  Duration epoch() const { return epoch_; }
  Duration value() const { return value_; }
  // The queue to aim for.
  Duration target() const { return std::max(kMinTarget, value_ / 8); }
  bool draining() const { return drain_ends_ != Time(); }
  bool settled() const { return alike_ > 0; }
  bool has_rival() const { return has_rival_; }

  // `least` is the round's least round trip, and `busy` whether the window was in use.
  void OnRound(Duration least, bool busy, Time now);

 private:
  // Above the jitter of a busy host, and below what a short message beside a transfer would notice.
  static constexpr Duration kMinTarget = std::chrono::microseconds(500);

  void DrainIfDue(Duration least, Time now);
  void EndDrain();

  Duration epoch_;
  Duration value_ = kForever;
  Time last_due_;
  Time drain_ends_;
  Duration before_{};    // The round trip as this drain began,
  Duration drained_{};   // the least during it,
  Duration previous_{};  // and during the one before.
  uint8_t rounds_ = 0;
  uint8_t alike_ = 0;  // Drains in a row that found what the one before did.
  bool has_rival_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_BASE_ROUND_TRIP_H_
