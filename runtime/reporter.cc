#include "runtime/reporter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/counter_fields.h"
#include "base/text.h"
#include "transports/ip.h"

namespace holdfast {

namespace {

// The first saves come sooner, so that a job that dies early leaves something.
constexpr Duration kUsualSaveInterval = std::chrono::seconds(2);
constexpr Duration kDiskPatience = std::chrono::seconds(2);
// Between two saves. Probes of a few silent peers stay below it.
constexpr uint64_t kQuietDatagrams = 1000;

// A save is 7 operations on the file system, and a rank may have two endpoints. At this much for
// each rank, a job of thousands makes fewer than 100 a second. Small jobs save more eagerly.
constexpr Duration kIntervalForEachRank = std::chrono::milliseconds(150);
constexpr int64_t kRanksOfSmallJob = 128;

}  // namespace

Reporter::Reporter(const EndpointOptions& options, Sources sources)
    : sources_(std::move(sources)),
      stats_dir_(options.stats_dir),
      trace_dir_(options.trace_dir),
      summary_(options.summary),
      ranks_(options.ranks.value_or(0)),
      chosen_interval_(options.stats_interval) {
  OnInterfacesChanged();
  Platform& platform = sources_.platform;
  if (!stats_dir_.empty() || !trace_dir_.empty()) writer_.emplace(platform.real());
  if (!trace_dir_.empty()) trace_.emplace(sources_.engine.address(), names_, platform.Epoch());
  if (writer_) next_save_ = platform.Now();
  if (stats_dir_.empty()) return;
  collector_.emplace(options, sources_.engine, platform.Epoch(), next_save_);
  if (const Duration interval = FullInterval(); interval > kUsualSaveInterval && options.rank) {
    // The ranks take turns.
    save_interval_ = interval;
    next_save_ += interval / std::max(ranks_, *options.rank + 1) * *options.rank;
  }
  if (!platform.real()) return;
  host_counts_ = std::make_shared<HostCounts>(names_);
  if (const auto server = StatsServerAddress::Parse(options.stats_server); server.ok())
    client_ = std::make_shared<StatsClient>(*server, stats_dir_);
}

Duration Reporter::FullInterval() const {
  if (chosen_interval_) return *chosen_interval_;
  const int64_t ranks = std::max(ranks_, sources_.engine.survey().RanksKnown());
  return std::max(kUsualSaveInterval, (ranks - kRanksOfSmallJob) * kIntervalForEachRank);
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
    const Transport& transport = *sources_.interfaces.transport(interface);
    const OwnInterface& own = sources_.interfaces.described()[interface];
    interfaces.push_back({names_[interface], transport.overflows(), spoiled(Direction::kIn),
                          spoiled(Direction::kOut), transport.refusals(),
                          SubnetText(own.locator, own.prefix_bits)});
  }
  return interfaces;
}

void Reporter::OnTime(Time now, bool unattended) {
  if (collector_ && now >= collector_->next_sample()) collector_->Sample(now);
  if (now < next_save_) return;
  const Duration full = FullInterval();
  save_interval_ = full > kUsualSaveInterval ? full : std::min(2 * save_interval_, full);
  next_save_ = now + save_interval_;
  // A job that hangs never closes, and its trace is the one most wanted.
  writer_->Submit(Save({.unattended = unattended, .with_trace = FellQuiet()}, now));
  LogFailure();
}

bool Reporter::FellQuiet() {
  const uint64_t datagrams = sources_.engine.counters().sent;
  const bool quiet = datagrams - std::exchange(datagrams_at_save_, datagrams) < kQuietDatagrams &&
                     save_interval_ >= std::min(FullInterval(), kUsualSaveInterval);
  return std::exchange(quiet_, quiet) != quiet && quiet;
}

AsyncFileWriter::Job Reporter::Save(const Occasion& occasion, Time now) {
  std::optional<Statistics> statistics;
  if (collector_) {
    statistics = collector_->Describe(counters(), interfaces(), now);
    statistics->save_interval_ms = FullInterval() / std::chrono::milliseconds(1);
    statistics->closed = occasion.closed;
    statistics->unattended = occasion.unattended;
    if (sources_.injector != nullptr) statistics->faults = sources_.injector->Report();
  }
  return [statistics = std::move(statistics), stats_dir = stats_dir_, host_counts = host_counts_,
          client = client_, urgent = occasion.urgent,
          trace = occasion.with_trace ? trace_ : std::nullopt, trace_dir = trace_dir_]() mutable {
    if (host_counts) host_counts->AddTo(statistics->interfaces);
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
