#include "reliability/spray.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr uint8_t kLossesToDie = 4;
constexpr float kLossMemory = 128;  // In packets.
constexpr float kNoLoss = 1e-6F;    // Short of denormal numbers, which are slow.
// A loss holds its lane for about this many round trips.
constexpr float kRoundTripsToMend = 3;
constexpr uint32_t kPacketsToJudgeLoss = 64;
constexpr uint32_t kPacketsToReturn = 8;
constexpr size_t kPathsToCompareLoss = 4;
constexpr Duration kLeastMargin = 10us;
constexpr Duration kMaxSlowest = 20ms;
// A path that seems to be further behind the others was last measured across a host's pause.
constexpr Duration kMaxLag = 100ms;

// The rounds between scouts double after each so many that won no lane.
constexpr uint32_t kScoutsPerDoubling = 8;
constexpr uint32_t kMaxDoublings = 8;
constexpr uint32_t kEagerScouts = 32;
constexpr uint32_t kRoundsBetweenScouts = 4;
// It is odd, so scouts visit every path, and changes both ports each time.
constexpr uint8_t kScoutStride = Spray::kPorts + 3;

constexpr Duration kGatherAfter = 2s;

// The first few packets are all the evidence that there is.
float MemoryOf(const Spray::Path& path) {
  return std::min(kLossMemory, static_cast<float>(path.delivered + path.lost) + 16);
}

}  // namespace

Spray::Spray(uint8_t own_ports, const Path& main) : own_ports_(std::min(own_ports, kPorts)) {
  paths_[0] = main;
  paths_[0].lanes = kLanes;
}

Duration Spray::PatienceFor(uint8_t index, Duration others_took) const {
  return std::max(2 * std::clamp(paths_[index].delay, others_took, others_took + kMaxLag),
                  slowest_);
}

uint8_t Spray::PathsInUse() const {
  uint64_t used = 0;
  for (const uint8_t index : lanes_) used |= uint64_t{1} << index;
  return static_cast<uint8_t>(std::popcount(used));
}

Duration Spray::MeanDelay() const {
  Duration sum{};
  for (const uint8_t index : lanes_) sum += paths_[index].delay;
  return sum / kLanes;
}

// Choosing

uint8_t Spray::NextForBulk() {
  uint8_t best = lanes_[++turn_ % kLanes];
  for (uint8_t step = 1; step < kLanes; ++step) {
    const uint8_t other = lanes_[(turn_ + step) % kLanes];
    if (uint64_t{paths_[other].in_flight} * paths_[best].lanes <
        uint64_t{paths_[best].in_flight} * paths_[other].lanes)
      best = other;
  }
  return best;
}

uint8_t Spray::ForLoneMessage() const {
  if (paths_[0].lanes == kLanes) return 0;
  const uint8_t best = BestLane();
  return paths_[0].unanswered > 1 || IsLossier(0, best) ? best : 0;
}

Duration Spray::CostOf(uint8_t index) const {
  const Path& path = paths_[index];
  return std::chrono::duration_cast<Duration>(path.delay * (1.0 + kRoundTripsToMend * path.loss));
}

bool Spray::IsLossier(uint8_t index, uint8_t than) const {
  return paths_[than].delivered >= kPacketsToJudgeLoss &&
         paths_[index].loss > 2 * paths_[than].loss + 0.015F;
}

bool Spray::HasUnevenLoss() const { return spread() && IsLossier(LossiestLane(), CleanestLane()); }

uint8_t Spray::LossiestLane() const {
  return std::ranges::max(lanes_, {}, [this](uint8_t index) { return paths_[index].loss; });
}

uint8_t Spray::CleanestLane() const {
  return std::ranges::min(lanes_, {}, [this](uint8_t index) {
    return std::pair(paths_[index].delivered < kPacketsToJudgeLoss, paths_[index].loss);
  });
}

uint8_t Spray::BestLane() const {
  return std::ranges::min(lanes_, {}, [this](uint8_t index) { return CostOf(index); });
}

// Measuring

void Spray::NoteFate(Path& path, uint64_t packets, bool lost) {
  const auto weight = static_cast<float>(packets);
  path.loss += ((lost ? 1 : kNoLoss) - path.loss) * weight / (weight + MemoryOf(path));
  (lost ? path.lost : path.delivered) += packets;
}

void Spray::OnAcked(uint8_t index, uint64_t packets, PacketNumber largest, Duration took) {
  Path& path = paths_[index];
  NoteFate(path, packets, /*lost=*/false);
  if (largest < path.largest_acked) return;
  path.largest_acked = largest;
  path.unanswered = 0;
  path.delay += (took - path.delay) / 4;
}

void Spray::OnLate(Duration took) {
  slowest_ = std::max(slowest_, std::min(took * 5 / 4, kMaxSlowest));
}

void Spray::OnFound(uint8_t index, uint64_t packets) {
  Path& path = paths_[index];
  const uint64_t found = std::min(packets, path.lost);
  const auto weight = static_cast<float>(found);
  path.loss = std::max(path.loss - weight / (weight + MemoryOf(path)), kNoLoss);
  path.lost -= found;
}

void Spray::OnLost(uint8_t index, uint64_t packets, PacketNumber first) {
  Path& path = paths_[index];
  NoteFate(path, packets, /*lost=*/true);
  if (first < path.largest_acked) return;
  slowest_ -= slowest_ / 64;
  path.unanswered =
      static_cast<uint8_t>(std::min<uint64_t>(path.unanswered + packets, kLossesToDie));
  if (path.unanswered < kLossesToDie || path.lanes == 0) return;
  // Its lanes go to those that still answer, in turn. Path 0 is the last resort: it alone is
  // probed, and finds another source port if it must.
  for (uint8_t lane = 0; lane < kLanes && path.lanes > 0; ++lane) {
    if (paths_[lanes_[lane]].unanswered == 0) MoveLane(index, lanes_[lane]);
  }
  MoveAllLanes(index, 0);
  fruitless_scouts_ = 0;
}

// Moving lanes

void Spray::MoveLane(uint8_t from, uint8_t to) {
  *std::ranges::find(lanes_, from) = to;
  --paths_[from].lanes;
  ++paths_[to].lanes;
}

void Spray::MoveAllLanes(uint8_t from, uint8_t to) {
  while (from != to && paths_[from].lanes > 0) MoveLane(from, to);
}

void Spray::Gather() {
  trial_.OnGathered();
  const uint8_t to = ForLoneMessage();
  for (const uint8_t from : lanes_) MoveAllLanes(from, to);
}

void Spray::OnRound(const Round& round, const Outlook& outlook, Time now) {
  const bool at_bottleneck =
      round.bulk && (outlook.at_bottleneck ||
                     (spread() && MeanDelay() > outlook.base_round_trip + outlook.long_queue));
  const bool for_speed = at_bottleneck && !trial_.Forbids(now);
  if (!spread()) {
    trial_.OnRoundOnOnePath(outlook.bytes_per_second, at_bottleneck);
  } else if (!trial_.OnSpreadRound(outlook.bytes_per_second, for_speed && !outlook.lossy, now)) {
    return Gather();
  }
  if (for_speed) last_needed_ = now;
  // After a pause, a NAT may have given the peer's ports other numbers.
  if (round.bulk && now > std::exchange(last_bulk_, now) + kGatherAfter && many_routes_)
    request_due_ = true;

  if (outlook.queued && !spread() && !for_speed && candidate_ &&
      CostOf(*candidate_) < CostOf(lanes_[0]) * 3 / 4) {
    MoveAllLanes(lanes_[0], *candidate_);
    candidate_.reset();
    last_needed_ = now;
  }
  // A move takes a round to show.
  if (++rounds_ % 2 == 0) {
    if ((for_speed && many_routes_) ? Balance(outlook.base_round_trip) : AvoidLoss(outlook.lossy)) {
      last_needed_ = now;
    } else if (now > last_needed_ + kGatherAfter) {
      last_needed_ = now;
      Gather();
    }
    candidate_.reset();
  }
  PlanScout(at_bottleneck || outlook.queued || outlook.lossy || paths_[0].lanes == 0, now);
}

bool Spray::Balance(Duration base_round_trip) {
  const uint8_t worst =
      std::ranges::max(lanes_, {}, [this](uint8_t index) { return CostOf(index); });
  const uint8_t lane = BestLane();
  uint8_t best = lane;
  // One that has carried data needs no scout. It may have been left while the others had room.
  for (uint8_t index = 0; index < kPaths; ++index) {
    const bool known = paths_[index].delivered >= kPacketsToReturn &&
                       paths_[index].unanswered == 0 && (peer_ports_ >> PeerPortOf(index) & 1) != 0;
    if ((known || index == candidate_) && CostOf(index) < CostOf(best)) best = index;
  }
  if (CostOf(worst) - CostOf(best) <=
      std::max((CostOf(worst) - base_round_trip) * 2 / 5, kLeastMargin))
    return false;
  if (best != lane) fruitless_scouts_ = 0;
  MoveLane(worst, best);
  // Until its acks say otherwise, the lane has brought some of its queue along.
  paths_[best].delay += (CostOf(worst) - CostOf(best)) / 4;
  return true;
}

bool Spray::AvoidLoss(bool lossy) {
  const uint8_t worst = LossiestLane();
  if (HasUnevenLoss()) {
    MoveAllLanes(worst, CleanestLane());
    return true;
  }
  // Only data can show a rate of loss, so a few paths are given some on trial.
  if (!lossy || !candidate_ || PathsInUse() >= kPathsToCompareLoss) return false;
  for (int lane = 0; lane < 3 && paths_[worst].lanes > 1; ++lane) MoveLane(worst, *candidate_);
  return true;
}

// Scouting

void Spray::PlanScout(bool wanted, Time now) {
  if (scout_ && now > scout_->sent + 2 * PatienceFor(scout_->path, paths_[lanes_[0]].delay)) {
    Path& path = paths_[scout_->path];
    NoteFate(path, 1, /*lost=*/true);
    path.unanswered = kLossesToDie;
    scout_.reset();
  }
  const uint32_t doublings = std::min(fruitless_scouts_ / kScoutsPerDoubling, kMaxDoublings);
  const uint32_t least = scouts_ < kEagerScouts && doublings == 0 ? 1 : kRoundsBetweenScouts;
  scout_due_ = wanted && !scout_ && ++rounds_since_scout_ >= least << doublings;
}

std::optional<uint8_t> Spray::TakeScout(PacketNumber number, Time now) {
  if (!std::exchange(scout_due_, false)) return std::nullopt;
  for (uint8_t step = 0; step < kPaths; ++step) {
    scouted_ = static_cast<uint8_t>((scouted_ + kScoutStride) % kPaths);
    if (paths_[scouted_].lanes > 0 || OwnPortOf(scouted_) >= own_ports_ ||
        (peer_ports_ >> PeerPortOf(scouted_) & 1) == 0)
      continue;
    // Our own ports may all hash to one route: of two, once in 128 times. The request is repeated
    // ever more rarely, since the peer may have no ports to show.
    const bool wanted = (many_routes_ || scouts_ >= kPorts) && peer_ports_ != UINT8_MAX;
    request_due_ = request_due_ || (wanted && std::has_single_bit(scouts_));
    ++scouts_;
    ++fruitless_scouts_;
    rounds_since_scout_ = 0;
    scout_ = {number, now, scouted_};
    return scouted_;
  }
  return std::nullopt;
}

void Spray::OnPeerPort(uint8_t port) {
  const auto known = static_cast<uint8_t>(peer_ports_ | 1U << port);
  // Earlier scouts say nothing of the paths that it opens.
  if (std::exchange(peer_ports_, known) != known) fruitless_scouts_ = 0;
}

bool Spray::TakeRequestForPorts() { return std::exchange(request_due_, false); }

void Spray::OnAck(const wire::AckFrame& ack, PacketNumber largest, Time arrived) {
  if (overtaken_ && ack.Names(*overtaken_, largest)) {
    overtaken_.reset();
    if (!std::exchange(many_routes_, true)) request_due_ = true;
  }
  if (!scout_ || !ack.Names(scout_->number, largest)) return;
  if (!many_routes_ && !ack.Names(scout_->number - 1, largest)) overtaken_ = scout_->number - 1;
  Path& path = paths_[scout_->path];
  path.delay = std::max(arrived - scout_->sent - ack.delay, Duration::zero());
  path.unanswered = 0;
  ++path.delivered;
  path.loss = path.loss * 3 / 4 + kNoLoss;  // Or it could never show that it has healed.
  candidate_ = scout_->path;
  scout_.reset();
}

std::vector<PathStatistics> Spray::Statistics() const {
  std::vector<PathStatistics> all;
  for (uint8_t index = 0; index < kPaths; ++index) {
    const Path& path = paths_[index];
    if (path.delivered + path.lost == 0 && path.lanes == 0) continue;
    all.push_back({OwnPortOf(index), PeerPortOf(index), static_cast<double>(path.lanes) / kLanes,
                   path.delay, path.delivered, path.lost});
  }
  return all;
}

}  // namespace holdfast
