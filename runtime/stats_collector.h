#ifndef HOLDFAST_RUNTIME_STATS_COLLECTOR_H_
#define HOLDFAST_RUNTIME_STATS_COLLECTOR_H_

#include <map>
#include <span>
#include <vector>

#include "diagnostics/statistics.h"
#include "engine/engine.h"
#include "holdfast/options.h"

namespace holdfast {

// Makes an engine's present state into the contents of its statistics file, and remembers what that
// needs of the past: totals over time, and since when operations have been pending.
class StatsCollector {
 public:
  // `epoch` is as in Platform.
  StatsCollector(const EndpointOptions& options, Engine& engine, Duration epoch, Time now);

  // The history has at most kMaxSamples. When it is full, every other goes and the interval
  // doubles.
  Time next_sample() const { return next_sample_; }
  void Sample(Time now);
  Statistics Describe(const Counters& counters, std::span<const InterfaceStatistics> interfaces,
                      Time now);

 private:
  static constexpr size_t kMaxSamples = 64;
  static constexpr size_t kMaxPending = 16;

  Milliseconds WallClock(Time time) const;
  std::vector<Statistics::Sample> Totals(std::span<const LinkStatistics> links, Time now) const;
  Statistics::Link Describe(const LinkStatistics& link) const;
  std::vector<Statistics::Pending> Pending(Time now);

  Engine& engine_;
  Duration epoch_;
  Statistics constant_;                                   // The fields that never change.
  std::vector<std::vector<Statistics::Sample>> history_;  // By time, and then by interface.
  Duration sample_interval_ = std::chrono::milliseconds(50);
  Time next_sample_;
  std::map<OperationId, Time> first_seen_;
  uint64_t completed_ = 0;
  Time last_progress_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_STATS_COLLECTOR_H_
