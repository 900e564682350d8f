#ifndef HOLDFAST_RELIABILITY_ROUND_H_
#define HOLDFAST_RELIABILITY_ROUND_H_

#include <cstdint>

#include "holdfast/time.h"

namespace holdfast {

// What happened to the packets of one rail that were settled during one round trip.
struct Round {
  Duration least_round_trip = kForever;  // kForever if none was measured.
  Duration most_round_trip{};
  uint64_t acked_bytes = 0;
  uint64_t acked_packets = 0;
  uint64_t lost_packets = 0;
  Time began;
  uint64_t marked_packets = 0;
  bool stalled = false;
  // The sender had plenty to send. Otherwise it shows no limit of the network's.
  bool bulk = false;
  bool uneven_loss = false;  // Some paths lost far more than others, which no rate would change.
  uint8_t paths = 1;         // That data was spread over.
  Duration least_ack_delay = kForever;
  uint64_t share = 0;  // Of the receiver's buffer, if others are sending to it too.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_ROUND_H_
