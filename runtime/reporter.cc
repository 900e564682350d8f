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
// Between two saves. Probes of a few silent peers stay below it.
constexpr uint64_t kQuietDatagrams = 1000;

// `at_open` is filled on the first call.
void AddDeviceCounts(Statistics& statistics,
                     std::vector<std::map<std::string, uint64_t>>& at_open) {
  for (size_t index = 0; index < statistics.interfaces.size(); ++index) {
    Statistics::Interface& interface = statistics.interfaces[index];
    // A device with several addresses is counted once.
    if (std::ranges::count(statistics.interfaces.begin(), statistics.interfaces.begin() + index,
                           interface.name, &Statistics::Interface::name) == 0)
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
  OnInterfacesChanged();
  Platform& platform = sources_.platform;
  if (!stats_dir_.empty() || !trace_dir_.empty()) writer_.emplace(platform.real());
  if (!trace_dir_.empty()) trace_.emplace(sources_.engine.address(), names_, platform.Epoch());
  if (writer_) next_save_ = platform.Now();
  if (stats_dir_.empty()) return;
  collector_.emplace(options, sources_.engine, platform.Epoch(), next_save_);
  if (!platform.real()) return;
  device_counts_at_open_ = std::make_shared<DeviceCounts>();
  if (const auto server = StatsServerAddress::Parse(options.stats_server); server.ok())
    client_ = std::make_shared<StatsClient>(*server, stats_dir_);
}

void Reporter::OnInterfacesChanged() {
  names_.clear();
  for (const OwnInterface& interface : sources_.interfaces.described())
    names_.push_back(interface.name);
  if (trace_) trace_->SetInterfaces(names_);
}

Counters Reporter::counters() const {
  Counters counters = sources_.engine.counters();
  if (sources_.injector != nullptr) counters.injected = sources_.injector->injected();
  return counters;
}

std::vector<InterfaceStatistics> Reporter::interfaces() const {
  std::vector<InterfaceStatistics> interfaces;
  for (size_t interface = 0; interface < names_.size(); ++interface) {
    const auto spoiled = [&](Direction direction) {
      return sources_.injector != nullptr
                 ? sources_.injector->dice().spoiled(static_cast<uint8_t>(interface), direction)
                 : 0;
    };
    interfaces.push_back({names_[interface], sources_.interfaces.transport(interface)->overflows(),
                          spoiled(Direction::kIn), spoiled(Direction::kOut)});
  }
  return interfaces;
}

void Reporter::OnTime(Time now, bool unattended) {
  if (collector_ && now >= collector_->next_sample()) collector_->Sample(now);
  if (now < next_save_) return;
  save_interval_ = std::min(2 * save_interval_, kMaxSaveInterval);
  next_save_ = now + save_interval_;
  // A job that hangs never closes, and its trace is the one most wanted.
  writer_->Submit(Save({.unattended = unattended, .with_trace = FellQuiet()}, now));
  LogFailure();
}

bool Reporter::FellQuiet() {
  const uint64_t datagrams = sources_.engine.counters().sent;
  const bool quiet = datagrams - std::exchange(datagrams_at_save_, datagrams) < kQuietDatagrams &&
                     save_interval_ == kMaxSaveInterval;
  return std::exchange(quiet_, quiet) != quiet && quiet;
}

AsyncFileWriter::Job Reporter::Save(const Occasion& occasion, Time now) {
  std::optional<Statistics> statistics;
  if (collector_) {
    statistics = collector_->Describe(counters(), interfaces(), now);
    statistics->closed = occasion.closed;
    statistics->unattended = occasion.unattended;
    if (sources_.injector != nullptr) statistics->faults = sources_.injector->Report();
  }
  return [statistics = std::move(statistics), stats_dir = stats_dir_,
          at_open = device_counts_at_open_, client = client_, urgent = occasion.urgent,
          trace = occasion.with_trace ? trace_ : std::nullopt, trace_dir = trace_dir_]() mutable {
    if (at_open) AddDeviceCounts(*statistics, *at_open);
    const Status saved = client       ? client->Save(*statistics, urgent)
                         : statistics ? WriteStatistics(*statistics, stats_dir)
                                      : Status();
    const Status traced = trace ? trace->Write(trace_dir) : Status();
    return saved.ok() ? traced : saved;
  };
}

void Reporter::SaveAll(bool closed) {
  if (!writer_) return;
  writer_->Submit(
      Save({.closed = closed, .with_trace = true, .urgent = true}, sources_.platform.Now()));
  if (!writer_->Finish(kDiskPatience))
    sources_.log(
        "going on without waiting any longer for the disk; statistics or a trace may be out of "
        "date");
  LogFailure();
}

void Reporter::LogFailure() {
  if (const Status failure = writer_->TakeFailure(); !failure.ok()) sources_.log(failure.message());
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
  if (collector_ || sources_.injector == nullptr) return;
  for (const std::string& rule : sources_.injector->RulesThatNeverFired())
    sources_.log("the fault rule " + Quoted(rule) + " never fired");
}

}  // namespace holdfast
