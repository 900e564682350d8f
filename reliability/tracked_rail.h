#ifndef HOLDFAST_RELIABILITY_TRACKED_RAIL_H_
#define HOLDFAST_RELIABILITY_TRACKED_RAIL_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "reliability/pairing.h"
#include "reliability/path_state.h"
#include "reliability/rail.h"

namespace holdfast {

// A rail, with what PathHealth and PathScheduler remember of it.
struct TrackedRail : Rail {
  using Rail::Rail;

  // Whether data given to it now can be expected to arrive.
  bool flowing() const { return state.in_use() && stalled_since() == kNever && !black_holed(); }

  // Unless it is likely, it is taken into use only when no other rail flows.
  bool likely() const { return rank == Pairing::Rank::kLikely; }
  bool last_resort() const { return rank == Pairing::Rank::kLastResort; }

  Pairing::Rank rank = Pairing::Rank::kSpare;
  PacketNumber first_unheard;  // Past every packet that has arrived, kept or not.

  // PathHealth's.
  PathState state;
  bool refused = false;          // The peer's host has said that its port is closed.
  Time alone_since = kNever;     // Since when it has been stalled while another flows.
  Time hastened_stall = kNever;  // The start of the last stall in which data arrived on it.
  unsigned idle_probes = 0;

  // PathScheduler's.
  uint64_t turn_ends = 0;  // In bytes sent.
};

// One connection's.
using TrackedRails = std::vector<std::unique_ptr<TrackedRail>>;

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_TRACKED_RAIL_H_
