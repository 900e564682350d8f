#ifndef HOLDFAST_RELIABILITY_SPRAY_H_
#define HOLDFAST_RELIABILITY_SPRAY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "holdfast/links.h"
#include "holdfast/time.h"
#include "reliability/round.h"
#include "reliability/spread_trial.h"
#include "seq/sequence_number.h"
#include "wire/frames.h"

namespace holdfast {

// Spreads one rail's data over its paths. A path is one of our ports with one of the peer's, which
// switches hash onto some route. Path 0 is the one that lone messages take.
//
// The window is split into lanes, and each lane is given to a path. Data goes to the lane that has
// least in flight, so each path is clocked by its own acks. All lanes begin on path 0. One at a
// time they move from the path that does worst to the one that does best, and those of a dead path
// move at once.
//
// Paths without a lane are sampled by scouts, which are pings. Lanes spread for speed only once a
// scout has overtaken the packet before it, which cannot happen on one route; and they gather again
// if that brought no gain. Until then, a transfer that meets a queue moves whole to any path on
// which a scout was much quicker, so short ones even out over the routes too.
class Spray {
 public:
  static constexpr uint8_t kPorts = 8;
  static constexpr uint8_t kLanes = 16;
  static constexpr uint8_t kPaths = kPorts * kPorts;
  static constexpr uint8_t kPeers = kPaths;  // Stands for whichever path the peer chose.

  static uint8_t OwnPortOf(uint8_t path) { return path % kPorts; }
  static uint8_t PeerPortOf(uint8_t path) { return path / kPorts; }

  struct Path {
    PacketNumber largest_acked;
    Duration delay{};  // The round trip, smoothed.
    uint32_t in_flight = 0;
    float loss = 0;
    uint64_t delivered = 0;
    uint64_t lost = 0;
    uint8_t lanes = 0;
    uint8_t unanswered = 0;  // Packets lost since the newest that was acked.
  };

  // What the rail knows at the end of a round.
  struct Outlook {
    bool at_bottleneck;  // As the quickest path shows it.
    bool queued;         // This round met a queue, on a network that may have other routes.
    bool lossy;
    Duration base_round_trip;
    Duration long_queue;
    uint64_t bytes_per_second;
  };

  // `main` is the state of path 0.
  Spray(uint8_t own_ports, const Path& main);

  const Path& path(uint8_t index) const { return paths_[index]; }
  bool spread() const { return paths_[lanes_[0]].lanes < kLanes; }
  bool has_many_routes() const { return many_routes_; }
  uint8_t PathsInUse() const;
  Duration MeanDelay() const;
  // Whether some path in use loses much more than another, which no rate would change.
  bool HasUnevenLoss() const;
  // How long a packet may take before it counts as lost, if only other paths have overtaken it.
  Duration PatienceFor(uint8_t index, Duration others_took) const;

  uint8_t NextForBulk();
  uint8_t ForLoneMessage() const;

  void OnSent(uint8_t index, uint64_t bytes) {
    paths_[index].in_flight += static_cast<uint32_t>(bytes);
  }
  void OnSettled(uint8_t index, uint64_t bytes) {
    paths_[index].in_flight -= static_cast<uint32_t>(bytes);
  }
  void OnAcked(uint8_t index, uint64_t packets, PacketNumber largest, Duration took);
  // A packet was judged lost for being slower than other paths, and then arrived.
  void OnLate(Duration took);
  // Packets that were given to OnLost() have arrived.
  void OnFound(uint8_t index, uint64_t packets);
  void OnLost(uint8_t index, uint64_t packets, PacketNumber first);
  void OnRound(const Round& round, const Outlook& outlook, Time now);

  // A path to send a scout on now, as packet `number`.
  std::optional<uint8_t> TakeScout(PacketNumber number, Time now);
  void OnAck(const wire::AckFrame& ack, PacketNumber largest, Time arrived);
  // Whether to ask the peer for its ports now.
  bool TakeRequestForPorts();
  void ForgetPeerPorts() {
    peer_ports_ = 1;
    request_due_ = many_routes_;
  }
  void OnPeerPort(uint8_t port);

  std::vector<PathStatistics> Statistics() const;

 private:
  struct Scout {
    PacketNumber number;
    Time sent;
    uint8_t path;
  };

  Duration CostOf(uint8_t index) const;
  bool IsLossier(uint8_t index, uint8_t than) const;
  uint8_t BestLane() const;
  uint8_t LossiestLane() const;
  uint8_t CleanestLane() const;
  void MoveLane(uint8_t from, uint8_t to);
  void MoveAllLanes(uint8_t from, uint8_t to);
  void Gather();
  bool Balance(Duration base_round_trip);
  bool AvoidLoss(bool lossy);
  void PlanScout(bool wanted, Time now);
  static void NoteFate(Path& path, uint64_t packets, bool lost);

  std::array<Path, kPaths> paths_{};
  std::array<uint8_t, kLanes> lanes_{};  // The path of each.
  uint8_t own_ports_;
  uint8_t peer_ports_ = 1;  // One bit for each that is known.
  uint8_t turn_ = 0;
  Duration slowest_{};  // Of the packets that were late.

  std::optional<Scout> scout_;
  std::optional<PacketNumber> overtaken_;  // By a scout, unless it was lost.
  std::optional<uint8_t> candidate_;       // The path whose scout was last answered.
  bool scout_due_ = false;
  bool request_due_ = false;
  bool many_routes_ = false;
  uint8_t scouted_ = 0;
  uint32_t scouts_ = 0;
  uint32_t fruitless_scouts_ = 0;
  uint32_t rounds_since_scout_ = 0;

  uint32_t rounds_ = 0;
  SpreadTrial trial_;
  Time last_needed_;
  Time last_bulk_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_SPRAY_H_
