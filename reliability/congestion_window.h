#ifndef HOLDFAST_RELIABILITY_CONGESTION_WINDOW_H_
#define HOLDFAST_RELIABILITY_CONGESTION_WINDOW_H_

#include <cstddef>
#include <cstdint>

#include "holdfast/time.h"

namespace holdfast {

// How many bytes one rail may have in flight. It is adjusted once a round trip, by four rules.
//
// Delay. The least round trip seen in a round, less the least ever seen, is the standing queue.
// The window grows while that is under a target, and shrinks in proportion when it is over.
//
// Loss. A buffer overflows only when it is full, so what is lost while the queue stays well short
// of the deepest seen is the path's background loss, and slows nothing. Loss well above that rate,
// with a deep queue, is a shallow buffer overflowing before the delay target is reached, and
// shrinks the window by twice the excess. A round that loses nearly everything halves it.
//
// Rivals. A flow that only heeds loss keeps the queue long however little we send, and would starve
// us. Against one, the window too grows by a packet a round and shrinks on loss. Every two seconds
// it gives way again, to see whether the rival has gone.
//
// The receiver. No more is in flight than the path and the peer's socket buffer can hold.
class CongestionWindow {
 public:
  // What happened to the packets that were settled during one round trip.
  struct Round {
    Duration least_round_trip = kForever;  // kForever if none was measured.
    Duration most_round_trip{};
    uint64_t acked_bytes = 0;
    uint64_t acked_packets = 0;
    uint64_t lost_packets = 0;
    Time began;
  };

  CongestionWindow(size_t packet_size, size_t peer_buffer);

  uint64_t bytes() const { return static_cast<uint64_t>(window_); }
  // The share of packets that is lost while the queue is short.
  double background_loss() const { return background_loss_; }
  bool starting() const { return starting_; }

  void OnRound(const Round& round, Time now);
  // Whether the queue stayed well short of the deepest seen, in the round just given.
  bool WasCalm(const Round& round) const;
  // Forgets the path.
  void Restart() { *this = {static_cast<size_t>(packet_size_), static_cast<size_t>(peer_buffer_)}; }

 private:
  Duration StandingQueue(Duration least_round_trip, Time now);
  bool Competing(Duration queue, bool our_queue, Time now);
  void Compete(const Round& round, double excess_loss, Time now);
  bool CouldHaveOverflowed(const Round& round);
  double ExcessLoss(const Round& round);
  Duration target() const;
  double Ceiling(const Round& round, Time now) const;

  double packet_size_;
  double peer_buffer_;
  double window_;
  bool starting_ = true;
  bool last_round_was_heavy_ = false;  // Doubling, until the first sign of a queue.
  Duration base_round_trip_ = kForever;
  Time pinned_since_ = kNever;  // Since when even the smallest window has seen a long queue.
  Time competing_until_;
  double competing_window_ = 0;  // To resume with, if the rival is still there.
  int crowded_rounds_ = 0;
  Duration deepest_queue_{};
  double background_loss_ = 0;
  double background_evidence_ = 0;  // In packets.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_CONGESTION_WINDOW_H_
