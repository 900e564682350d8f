#ifndef HOLDFAST_RELIABILITY_SAMPLER_H_
#define HOLDFAST_RELIABILITY_SAMPLER_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "holdfast/links.h"
#include "holdfast/time.h"
#include "reliability/rail_meter.h"
#include "seq/sequence_number.h"
#include "wire/frames.h"

namespace holdfast {

// Data keeps to the rails and paths that work best, and so says little about the others. Samples
// fill that in for the statistics. They are padded pings, sent in trains, and nothing waits for
// them.
inline constexpr uint8_t kTrainLength = 16;
inline constexpr size_t kSampleSize = 512;

// How many samples one endpoint may send, whatever its number of peers. It is a share of what it
// has sent, so an idle endpoint sends none; and the share soon falls to a thousandth.
class SampleBudget {
 public:
  SampleBudget() = default;
  explicit SampleBudget(bool enabled) : next_at_(enabled ? kSpacing : UINT64_MAX) {}

  // `sent` is the endpoint's datagrams so far.
  bool due(uint64_t sent) const { return sent >= next_at_; }
  // A rail that is `curious` gets more.
  bool Allows(uint64_t sent, bool curious) const {
    const uint64_t early =
        curious ? std::min(sent / 4, kWhenCurious) : std::min(sent / 8, kAtFirst);
    return spent_ + kTrainLength <= early + sent / kSteadyShare;
  }
  // Makes it due at once for a curious rail, if it has anything left. It must be enabled.
  void Hasten(uint64_t sent) {
    if (Allows(sent, /*curious=*/true)) next_at_ = 0;
  }
  // After each time that it was due.
  void Spend(uint64_t samples, uint64_t sent) {
    spent_ += samples;
    next_at_ = sent + (samples > 1 ? kSpacing : kSpacing / 4);
  }

 private:
  static constexpr uint64_t kSpacing = 64;
  static constexpr uint64_t kAtFirst = 2048;
  static constexpr uint64_t kWhenCurious = 32768;
  static constexpr uint64_t kSteadyShare = 1024;

  uint64_t next_at_ = UINT64_MAX;
  uint64_t spent_ = 0;
};

// Samples the paths of one routed rail, from each of our outlets in turn, and traces their routes.
//
// A train keeps its order, so a hole between two of its packets that were acked is a loss. Routers
// answer only a few probes a second, so none is sent until a path has lost data or a sample, and
// such paths go first.
class Sampler {
 public:
  struct Train {
    uint8_t outlet = 0;
    uint8_t length = kTrainLength;
    uint8_t hop_limit = 0;  // If not 0, a route probe goes with it.
  };

  // The rail is known to work from the outlet `in_use`.
  Sampler(uint8_t outlets, uint8_t in_use) : paths_(outlets) { paths_[in_use].answers = true; }

  // Data from the outlet was lost, and no queue explains it.
  void OnLoss(uint8_t outlet, Time now);
  // Whether it has seen loss, and not yet enough to say where.
  bool curious() const;
  // Whether it then wants its next train now. A short transfer is over in a few round trips, so
  // these trains follow their own acks, and not the data.
  bool eager() const { return !outstanding_ && curious(); }
  // The next train, whose first packet will be `first`. Nothing while the last one's acks may still
  // come, which is for `patience`.
  std::optional<Train> TakeTrain(PacketNumber first, Duration patience, RailMeter& meter, Time now);
  void OnAck(const wire::AckFrame& ack, PacketNumber largest, RailMeter& meter);
  // A router has answered the outlet's route probe.
  void OnHop(uint8_t outlet, wire::Bytes router);

  std::vector<PathSamples> Statistics() const;

 private:
  struct Path {
    PathSamples samples;
    bool answers = false;  // Until it does, its trains are of one packet.
    bool lossy = false;
    uint8_t silences = 0;
    bool probed = false;  // For a hop beyond those known.
    uint8_t probes_in_vain = 0;
    Time next_probe;
  };
  struct Outstanding {
    Train train;
    PacketNumber first;
    Time sent;
    uint32_t acked = 0;  // A bit for each packet.
  };

  void Conclude(RailMeter& meter);
  uint8_t NextOutlet();
  bool WantsProbe(const Path& path, Time now) const;

  std::vector<Path> paths_;
  std::optional<Outstanding> outstanding_;
  std::optional<uint8_t> just_opened_;  // An outlet that has yet to send its first whole train.
  uint64_t turns_ = 0;
  uint64_t sampled_ = 0;  // These two are of all the paths.
  uint64_t gaps_ = 0;
  size_t longest_route_ = 1;
  Time first_loss_ = kNever;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_SAMPLER_H_
