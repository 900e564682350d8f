#include "runtime/reporter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/counter_fields.h"
#include "base/text.h"
#include "diagnostics/device.h"

namespace holdfast {

namespace {

// The first saves come sooner, so that a job that dies early leaves something.
constexpr Duration kMaxSaveInterval = std::chrono::seconds(2);
constexpr Duration kDiskPatience = std::chrono::seconds(2);

// `at_open` is filled on the first call.
void AddDeviceCounts(Statistics& statistics,
                     std::vector<std::map<std::string, uint64_t>>& at_open) {
  for (size_t index = 0; index < statistics.interfaces.size(); ++index) {
    Statistics::Interface& interface = statistics.interfaces[index];
    interface.device = ReadDeviceCounts(interface.name);
    if (at_open.size() == index) at_open.push_back(interface.device);
    for (auto& [name, count] : interface.device)
      count -= std::min(count, at_open[index].try_emplace(name, count).first->second);
  }
}

}  // namespace

Reporter::Reporter(const EndpointOptions& options, Sources sources)
    : sources_(std::move(sources)),
      stats_dir_(options.stats_dir),
      trace_dir_(options.trace_dir),
      summary_(options.summary) {
  for (const std::shared_ptr<Transport>& transport : sources_.transports)
    names_.push_back(transport->properties().name);
  Platform& platform = sources_.platform;
  if (!stats_dir_.empty() || !trace_dir_.empty()) scribe_.emplace(platform.real());
  if (!trace_dir_.empty()) trace_.emplace(sources_.engine.address(), names_, platform.Epoch());
  if (stats_dir_.empty()) return;
  next_save_ = platform.Now();
  chronicle_.emplace(options, sources_.engine, platform.Epoch(), next_save_);
  if (platform.real()) device_counts_at_open_ = std::make_shared<DeviceCounts>();
}

Counters Reporter::counters() const {
  Counters counters = sources_.engine.counters();
  if (sources_.saboteur) counters.injected = sources_.saboteur->injected();
  return counters;
}

std::vector<InterfaceStatistics> Reporter::interfaces() const {
  std::vector<InterfaceStatistics> interfaces;
  for (size_t port = 0; port < names_.size(); ++port) {
    const auto spoiled = [&](Direction direction) {
      return sources_.saboteur
                 ? sources_.saboteur->dice().spoiled(static_cast<uint8_t>(port), direction)
                 : 0;
    };
    interfaces.push_back({names_[port], sources_.transports[port]->overflows(),
                          spoiled(Direction::kIn), spoiled(Direction::kOut)});
  }
  return interfaces;
}

void Reporter::OnTime(Time now) {
  if (!chronicle_) return;
  if (now >= chronicle_->next_sample()) chronicle_->Sample(now);
  if (now < next_save_) return;
  save_interval_ = std::min(2 * save_interval_, kMaxSaveInterval);
  next_save_ = now + save_interval_;
  scribe_->Submit(StatisticsJob(/*closed=*/false, now));
  LogFailure();
}

Scribe::Job Reporter::StatisticsJob(bool closed, Time now) {
  if (!chronicle_) return [] { return Status(); };
  Statistics statistics = chronicle_->Describe(counters(), interfaces(), now);
  statistics.closed = closed;
  if (sources_.saboteur) statistics.faults = sources_.saboteur->Report();
  return [statistics = std::move(statistics), folder = stats_dir_,
          at_open = device_counts_at_open_]() mutable {
    if (at_open) AddDeviceCounts(statistics, *at_open);
    return WriteStatistics(statistics, folder);
  };
}

void Reporter::SaveAll(bool closed) {
  if (!scribe_) return;
  scribe_->Submit([statistics = StatisticsJob(closed, sources_.platform.Now()), trace = trace_,
                   folder = trace_dir_] {
    const Status saved = statistics();
    const Status traced = trace ? trace->Write(folder) : Status();
    return saved.ok() ? traced : saved;
  });
  if (!scribe_->Finish(kDiskPatience))
    sources_.log(
        "going on without waiting any longer for the disk; statistics or a trace may be out of "
        "date");
  LogFailure();
}

void Reporter::LogFailure() {
  if (const Status failure = scribe_->TakeFailure(); !failure.ok()) sources_.log(failure.message());
}

void Reporter::Conclude() {
  SaveAll(/*closed=*/true);
  if (summary_) {
    const Counters totals = counters();
    sources_.log(
        absl::StrFormat("messages: %d sent, %d received; one-sided: %d made, %d served; datagrams: "
                        "%d sent, %d resent, %d rejected, %d duplicates; faults injected: %d",
                        totals.messages_sent, totals.messages_received, totals.accesses_made,
                        totals.accesses_served, totals.sent, totals.resent, totals.rejected,
                        totals.duplicates, Total(totals.injected)));
  }
  // With files, whoever collects them can tell whether a rule fired in any process.
  if (chronicle_ || !sources_.saboteur) return;
  for (const std::string& rule : sources_.saboteur->RulesThatNeverFired())
    sources_.log("the fault rule " + Quoted(rule) + " never fired");
}

}  // namespace holdfast
