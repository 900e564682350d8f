#ifndef HOLDFAST_RUNTIME_REPORTER_H_
#define HOLDFAST_RUNTIME_REPORTER_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "diagnostics/device.h"
#include "diagnostics/trace.h"
#include "runtime/async_file_writer.h"
#include "runtime/fault_injector.h"
#include "runtime/platform.h"
#include "runtime/stats_client.h"
#include "runtime/stats_collector.h"

namespace holdfast {

// Tells an endpoint's owner what it has done: in its statistics file, its trace and its last log
// lines. A file that cannot be written is logged, and stops nothing. Its owner serialises the
// calls.
class Reporter {
 public:
  // All of these outlive the reporter.
  struct Sources {
    Engine& engine;
    const FaultInjector* injector;  // Null without fault rules.
    Platform& platform;
    const InterfaceSet& interfaces;
    std::function<void(const std::string& line)> log;
  };

  Reporter(const EndpointOptions& options, Sources sources);

  Counters counters() const;
  std::vector<InterfaceStatistics> interfaces() const;
  void OnInterfacesChanged();
  void SetInjector(const FaultInjector* injector) { sources_.injector = injector; }
  // Null unless it was asked for.
  Trace* trace() { return trace_ ? &*trace_ : nullptr; }

  // Call OnTime() by deadline(), and in a busy endpoint by next_look().
  Time deadline() const { return next_save_; }
  Time next_look() const {
    return collector_ ? std::min(next_save_, collector_->next_sample()) : next_save_;
  }
  // It is `unattended` when the background thread stands in for the program.
  void OnTime(Time now, bool unattended);
  // Writes both files, and waits a little for the disk: the process may be about to end.
  void SaveAll(bool closed = false);
  void Conclude();

 private:
  struct Occasion {
    bool closed = false;
    bool unattended = false;
    bool with_trace = false;
    bool urgent = false;
  };

  AsyncFileWriter::Job Save(const Occasion& occasion, Time now);
  // Between saves, after the first few.
  Duration FullInterval() const;
  // True once, each time that traffic has all but stopped.
  bool FellQuiet();
  void LogFailure();

  Sources sources_;
  std::string stats_dir_;
  std::string trace_dir_;
  bool summary_;
  uint32_t ranks_;
  std::optional<Duration> chosen_interval_;
  std::vector<std::string> names_;  // Of the interfaces.
  std::optional<StatsCollector> collector_;
  std::optional<Trace> trace_;
  std::optional<AsyncFileWriter> writer_;
  // These are the writer's alone, and null in a simulation.
  std::shared_ptr<HostCounts> host_counts_;
  std::shared_ptr<StatsClient> client_;
  Time next_save_ = kNever;
  Duration save_interval_ = std::chrono::milliseconds(125);
  uint64_t datagrams_at_save_ = 0;
  bool quiet_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_REPORTER_H_
