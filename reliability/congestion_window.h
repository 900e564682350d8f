#ifndef HOLDFAST_RELIABILITY_CONGESTION_WINDOW_H_
#define HOLDFAST_RELIABILITY_CONGESTION_WINDOW_H_

#include <cstddef>
#include <cstdint>

#include "holdfast/time.h"
#include "reliability/base_round_trip.h"
#include "reliability/round.h"

namespace holdfast {

// How many bytes one rail may have in flight. It is adjusted once a round trip, by five rules.
//
// Delay. The least round trip seen in a round, less the base, is the standing queue. The window
// grows while that is under a target, and shrinks in proportion when it is over, to four packets.
//
// Marks. It shrinks by half the share of packets that switches have lately marked, as DCTCP's does.
//
// Loss. A buffer overflows only when it is full, so what is lost while the queue stays well short
// of the deepest seen is the path's background loss, and slows nothing. Loss well above that rate,
// with a deep queue, shrinks the window by twice the excess. A round that loses nearly everything
// halves it. After marks or an overflow it grows gently. Where the queue keeps overflowing it may
// be less than one packet, which the pacer then spreads over several round trips. Marks alone never
// take it so low, or the first bursts of others' short transfers would starve it.
//
// Rivals. A flow that only heeds loss keeps the queue long however little we send, and would starve
// us. Beside one, the window too ignores delay and shrinks at each loss.
//
// The receiver. No more is in flight than the path and our share of the peer's buffer can hold.
class CongestionWindow {
 public:
  // `epoch` is BaseRoundTrip's.
  CongestionWindow(size_t packet_size, size_t peer_buffer, Duration epoch = {});

  uint64_t bytes() const { return bytes_; }
  const BaseRoundTrip& base() const { return base_; }
  // The share of packets that is lost while the queue is short.
  double background_loss() const { return background_loss_; }
  uint64_t share() const { return share_; }
  bool starting() const { return starting_; }
  bool draining() const { return base_.draining(); }
  // Whether it is the network that has been holding the rail back, and not either host.
  bool at_bottleneck() const { return pressure_ >= kSteadyPressure; }

  // It follows the path's MTU.
  void set_packet_size(size_t size) { packet_size_ = static_cast<double>(size); }
  void OnRound(const Round& round, Time now);
  // As in wire::Feedback.
  void OnShare(uint64_t share) {
    if (share != share_) TakeShare(share);
  }
  // Whether the queue stayed well short of the deepest seen, in the round just given.
  bool WasCalm(const Round& round) const;
  // Whether that round was mostly marked, or met a queue over the target.
  bool WasQueued(const Round& round) const {
    return 2 * round.marked_packets > round.acked_packets ||
           (round.least_round_trip != kForever &&
            round.least_round_trip - base_.value() > base_.target());
  }
  // Forgets the path.
  void Restart();

 private:
  static constexpr int kSteadyPressure = 8;
  static constexpr int kGentleRounds = 48;

  void Adjust(const Round& round, Duration queue, bool used);
  void Grow(Duration queue);
  void Shrink(double factor, double least_packets);
  void OnOverflow(double factor);
  bool CouldHaveOverflowed(const Round& round);
  double ExcessLoss(const Round& round);
  double Ceiling() const;
  double Allowed() const;
  void TakeShare(uint64_t share);
  void Publish();

  double packet_size_;
  double peer_buffer_;
  double window_;
  uint64_t bytes_;  // The window, or less in a drain or while the receiver says so.
  BaseRoundTrip base_;
  double drain_share_ = 1;
  // The most that a round has delivered since the last drain, with a short queue.
  double peak_ = 0;
  uint64_t share_ = 0;
  double on_path_ = 0;  // The bytes that the path itself has lately held.

  bool starting_ = true;  // Doubling, until the first sign of a queue.
  bool last_round_was_heavy_ = false;
  int pressure_ = 0;
  int rounds_since_overflow_ = kGentleRounds;  // Or since marks.
  double overflow_window_ = 0;
  double overflows_ = 0;  // Recent rounds that lost packets in a queue.
  double marked_share_ = 1;
  Duration deepest_queue_{};
  double background_loss_ = 0;
  double background_evidence_ = 0;  // In packets.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_CONGESTION_WINDOW_H_
