#include "runtime/stats_collector.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

namespace holdfast {

namespace {

Statistics::Identity IdentityOf(const Address& address) {
  return {address.incarnation, address.host, address.rank};
}

Milliseconds InMilliseconds(Duration time) { return time / std::chrono::milliseconds(1); }

}  // namespace

StatsCollector::StatsCollector(const EndpointOptions& options, Engine& engine, Duration epoch,
                               Time now)
    : engine_(engine),
      epoch_(epoch),
      constant_{.job_key = options.job_key,
                .job_id = options.job_id,
                .batch_id = options.batch_id,
                .run_id = options.run_id.empty() ? std::nullopt : std::optional(options.run_id),
                .purpose = options.purpose.empty() ? std::nullopt : std::optional(options.purpose),
                .has_secret = !options.secret.empty(),
                .encrypts = options.encrypt,
                .self = IdentityOf(engine.address()),
                .opened = WallClock(now)},
      last_progress_(now) {
  Sample(now);
}

Milliseconds StatsCollector::WallClock(Time time) const {
  return time == kNever ? 0 : InMilliseconds(time.time_since_epoch() + epoch_);
}

std::vector<Statistics::Sample> StatsCollector::Totals(std::span<const LinkStatistics> links,
                                                       Time now) const {
  std::vector<Statistics::Sample> totals(engine_.address().locators.size(), {WallClock(now)});
  const auto add = [&](size_t interface, const LinkCounters& counters) {
    totals[interface].received += counters.received;
    totals[interface].received_bytes += counters.received_bytes;
    totals[interface].missing += counters.missing;
  };
  for (const LinkStatistics& link : links) add(link.interface, link.counters);
  const std::vector<LinkCounters>& forgotten = engine_.survey().forgotten();
  for (size_t interface = 0; interface < forgotten.size(); ++interface)
    add(interface, forgotten[interface]);
  return totals;
}

void StatsCollector::Sample(Time now) {
  if (history_.size() == kMaxSamples) {
    for (size_t kept = 1; kept < kMaxSamples / 2; ++kept)
      history_[kept] = std::move(history_[2 * kept]);
    history_.resize(kMaxSamples / 2);
    sample_interval_ *= 2;
  }
  history_.push_back(Totals(engine_.survey().Links(now), now));
  next_sample_ = now + sample_interval_;
}

Statistics StatsCollector::Describe(const Counters& counters,
                                    std::span<const InterfaceStatistics> interfaces, Time now) {
  const Survey survey = engine_.survey();
  const std::vector<LinkStatistics> links = survey.Links(now);
  Statistics statistics = constant_;
  statistics.ranks_known = survey.RanksKnown();
  statistics.written = WallClock(now);
  statistics.counters = counters;

  const std::vector<Statistics::Sample> latest = Totals(links, now);
  for (size_t index = 0; index < interfaces.size(); ++index) {
    Statistics::Interface& interface = statistics.interfaces.emplace_back();
    interface.address = engine_.address().locators[index].ToString();
    static_cast<InterfaceStatistics&>(interface) = interfaces[index];
    // One that appeared later had carried nothing.
    for (const auto& samples : history_)
      interface.history.push_back(index < samples.size() ? samples[index]
                                                         : Statistics::Sample{samples[0].time});
    interface.history.push_back(latest[index]);
  }
  for (const LinkStatistics& link : links) statistics.links.push_back(Describe(link));
  for (size_t i = 0; i < survey.rail_changes().size(); ++i) {
    constexpr std::array kKinds{"down", "up", "mtu"};  // In the order of RailEvent::Kind.
    const EventLog::RailChange& change = survey.rail_changes()[i];
    statistics.events.push_back({WallClock(change.time), kKinds[static_cast<size_t>(change.kind)],
                                 change.interface, change.peer_host, change.datagram_size});
  }

  // Probes make no such traffic, so one long transfer counts as progress too.
  constexpr uint64_t kBytesOfProgress = 1 << 20;
  uint64_t completed = counters.messages_sent + counters.messages_received + counters.accesses_made;
  for (const LinkStatistics& link : links)
    completed += (link.counters.sent_bytes + link.counters.received_bytes) / kBytesOfProgress;
  if (std::exchange(completed_, completed) != completed) last_progress_ = now;
  statistics.last_progress = WallClock(last_progress_);
  statistics.pending = Pending(now);
  return statistics;
}

Statistics::Link StatsCollector::Describe(const LinkStatistics& link) const {
  const Address& peer = engine_.survey().AddressOf(link.peer);
  return {IdentityOf(peer),
          link.interface,
          link.peer_interface,
          peer.locators[link.peer_interface].ToString(),
          link.state,
          static_cast<double>(link.round_trip.count()) / 1000,
          link.datagram_size,
          WallClock(link.first_heard),
          WallClock(link.stalled_since),
          WallClock(link.first_trouble),
          WallClock(link.last_trouble),
          link.counters,
          link.routed,
          link.samples};
}

// Their ages come from one survey to the next, so that no post has to read the clock.
std::vector<Statistics::Pending> StatsCollector::Pending(Time now) {
  const std::map<OperationId, Time> before = std::exchange(first_seen_, {});
  std::vector<Statistics::Pending> all;
  for (const PendingOperation& operation : engine_.survey().Pending()) {
    const auto seen = before.find(operation.id);
    const Time since = first_seen_[operation.id] = seen != before.end() ? seen->second : now;
    const Connection* peer = operation.connection;
    all.push_back({operation.kind,
                   peer != nullptr ? std::optional(IdentityOf(peer->address())) : std::nullopt,
                   operation.context, operation.tag, operation.size, WallClock(since),
                   peer != nullptr ? InMilliseconds(peer->silence()) : 0,
                   operation.held_back_by != nullptr ? operation.held_back_by : ""});
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const auto& a, const auto& b) { return a.since < b.since; });
  all.resize(std::min(all.size(), kMaxPending));
  return all;
}

}  // namespace holdfast
