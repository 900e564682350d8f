#include "runtime/pump.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/subnet.h"
#include "base/text.h"
#include "faults/parser.h"
#include "runtime/queue_core.h"

namespace holdfast {
namespace {

constexpr Duration kBusyRetry = std::chrono::microseconds(20);
// What a transport will not take for this long counts as lost, so that timers run again.
constexpr Duration kBusyLimit = std::chrono::milliseconds(100);
constexpr size_t kMaxDatagram = 65507;
// A batch this large suggests more behind it, so the port is read again, up to a budget of bytes. A
// sender that fell behind on its acks would count them as data in flight, and its window would
// swell.
constexpr size_t kBacklogBatch = 8;
constexpr size_t kReceiveBudget = 64 << 10;
constexpr size_t kEventCost = 256;
// A further port at which nothing has ever arrived may lead nowhere, and must not slow every poll.
constexpr Duration kUnusedPortInterval = std::chrono::microseconds(200);
// Reading a socket takes as long as a message through shared memory does. So while that is the
// busier, a socket rests for a part of the time that it has been quiet.
constexpr int kQuietShare = 16;
constexpr Duration kMaxQuietInterval = std::chrono::microseconds(20);

Status Validate(const EndpointOptions& options) {
  constexpr size_t kMinBytes = Limits::kMinBytes;
  constexpr size_t kMaxCount = Limits::kMaxCount;
  const Limits& limits = options.limits;
  if (limits.send_bytes < kMinBytes || limits.unexpected_bytes < kMinBytes) {
    return Invalid(absl::StrCat("send_bytes and unexpected_bytes must be at least ", kMinBytes));
  }
  for (const size_t count : {limits.operations, limits.unexpected_messages, limits.peers}) {
    if (count == 0 || count > kMaxCount) {
      return Invalid(
          absl::StrCat("operations, unexpected_messages and peers must be from 1 to ", kMaxCount));
    }
  }
  return options.peer_timeout > Duration::zero() ? Status()
                                                 : Invalid("peer_timeout must be positive");
}

}  // namespace

Result<std::unique_ptr<Pump>> Pump::Open(EndpointOptions options, Platform& platform,
                                         holdfast::Log& log, const Regions& regions,
                                         QueueCore* queue) {
  platform.Amend(options);
  if (Status valid = Validate(options); !valid.ok()) return valid;
  Result<FaultRules> faults = ParseFaults(options.faults);
  if (!faults.ok()) return faults.status();
  const Result<Transports> transports = options.custom_transport
                                            ? Transports{options.custom_transport}
                                            : platform.OpenTransports(options);
  if (!transports.ok()) return transports.status();

  EngineSettings settings{.seed = platform.Seed(),
                          .job_key = options.job_key,
                          .peer_timeout = options.peer_timeout,
                          .limits = options.limits,
                          .peer_events = {options.peer_events ? queue : nullptr, options.user_data},
                          .target = {&regions, {queue, options.user_data}, options.access_events},
                          .host = platform.HostName(),
                          .rank = options.rank};
  for (const std::shared_ptr<Transport>& transport : *transports) {
    Transport::Properties& properties = settings.ports.emplace_back(transport->properties());
    if (properties.max_datagram < Transport::kMinDatagram || properties.locator == Locator() ||
        properties.outlets == 0) {
      return Invalid(
          absl::StrCat("a transport must have a locator and an outlet, and carry datagrams of ",
                       Transport::kMinDatagram, " bytes"));
    }
    properties.max_datagram = std::min(properties.max_datagram, kMaxDatagram);
  }
  return std::unique_ptr<Pump>(
      new Pump(options, *transports, *std::move(faults), settings, platform, log, queue));
}

Pump::Pump(const EndpointOptions& options, const Transports& transports, FaultRules faults,
           const EngineSettings& settings, Platform& platform, holdfast::Log& log, QueueCore* queue)
    : platform_(platform),
      log_(log),
      queue_(queue),
      engine_(settings),
      reporter_(options, {engine_, saboteur_, platform, transports,
                          [this](const std::string& line) { Log(line, platform_.Now()); }}) {
  const Time now = platform.Now();
  if (!faults.empty()) {
    saboteur_.emplace(std::move(faults), options.fault_seed, engine_, settings.ports, platform, now,
                      [this](const std::string& line) {
                        Log(line, platform_.Now());
                        reporter_.SaveAll();
                      });
  }
  for (const std::shared_ptr<Transport>& transport : transports) {
    const auto index = static_cast<uint8_t>(ports_.size());
    ports_.push_back({.transport = saboteur_ ? saboteur_->Wrap(transport, index) : transport,
                      .local = IsLocal(settings.ports[index].locator),
                      .proven = index == 0});
    const std::vector<int>& own = settings.ports[index].descriptors;
    descriptors_.insert(descriptors_.end(), own.begin(), own.end());
  }
}

void Pump::Log(const std::string& line, Time now) { log_.Add(Signed(line, now), now); }

// Traces the line too.
std::string Pump::Signed(const std::string& line, Time now) {
  if (Trace* trace = reporter_.trace()) trace->OnLine(line, now);
  return absl::StrCat(Describe(engine_.address()), ": ", line);
}

Status Pump::FinishClosing(Engine::GaveUp cause) {
  Status outcome = engine_.FinishClosing(cause);
  Flush(platform_.Now());
  reporter_.Conclude();
  return outcome;
}

void Pump::AlertQueue() {
  if (queue_ != nullptr) queue_->Alert();
}

bool Pump::Progress(Time now, bool unattended) {
  if (saboteur_ && now >= saboteur_->deadline()) {
    saboteur_->OnTime(now);
    now = platform_.Now();
  }
  if (now >= reporter_.next_look()) reporter_.OnTime(now, unattended);
  engine_.Poll(now);
  bool received = false;
  for (size_t index = 0; index < ports_.size(); ++index)
    received = Receive(static_cast<uint8_t>(index), now) || received;
  return (has_work() && Flush(now)) || received;
}

bool Pump::Receive(uint8_t index, Time& now) {
  Port& port = ports_[index];
  if (now < port.next_read) return false;

  bool received = false;
  for (size_t budget = kReceiveBudget; budget > 0;) {
    const std::span<const TransportEvent> events = port.transport->Receive(now);
    if (events.empty()) break;
    received = true;
    // The waits that the transport measured end after `now`, by however long it took.
    now = platform_.Now();
    for (const TransportEvent& event : events) {
      port.proven = port.proven || event.error == 0;
      budget -= std::min(budget, event.burst.bytes.size() + kEventCost);
      if (Trace* trace = reporter_.trace(); trace != nullptr && event.error == 0)
        trace->OnReceived(event.burst, index, now);
      engine_.OnTransportEvent(index, event, now);
    }
    if (events.size() < kBacklogBatch) break;
  }
  if (received) port.last_used = now;
  port.next_read = now + RestAfterRead(port, now);
  return received;
}

Duration Pump::RestAfterRead(const Port& port, Time now) const {
  if (port.local) return {};
  if (!port.proven) return kUnusedPortInterval;
  if (!ports_.back().local || ports_.back().last_used <= port.last_used) return {};
  return std::min((now - port.last_used) / kQuietShare, kMaxQuietInterval);
}

bool Pump::Flush(Time now) {
  Outboxes& outboxes = engine_.outboxes();
  engine_.Flush(now, /*stuck=*/outboxes.CountFull());
  if (engine_.log().pending()) {
    for (const EventLog::Line& line : engine_.log().Take(now)) {
      line.reports_loss ? log_.AddWithoutLimit(Signed(line.text, now)) : Log(line.text, now);
    }
  }
  bool sent = false;
  for (size_t index = 0; index < ports_.size(); ++index)
    sent = Send(static_cast<uint8_t>(index), now) || sent;
  return sent;
}

bool Pump::Send(uint8_t index, Time now) {
  Port& port = ports_[index];
  Outbox& outbox = engine_.outboxes()[index];
  if (outbox.empty() || now < port.retry_at) return false;
  const size_t taken = port.transport->Send(outbox.bursts(), now);
  engine_.counters().sent += taken;
  port.last_used = now;
  if (port.proven) port.next_read = {};
  if (Trace* trace = reporter_.trace()) trace->OnSent(outbox.bursts(), taken, index, now);
  outbox.Consume(taken);

  port.stuck_since = taken > 0 ? kNever : std::min(port.stuck_since, now);
  const Duration stuck_for = now - std::min(port.stuck_since, now);
  if (stuck_for >= kBusyLimit) {
    outbox.Consume(SIZE_MAX);
    ++engine_.counters().refused;
    port.stuck_since = kNever;
  }
  if (!outbox.empty()) port.retry_at = now + std::max(kBusyRetry, stuck_for / 4);
  return taken > 0;
}

Time Pump::Deadline(Time now) {
  Outboxes& outboxes = engine_.outboxes();
  // Work for a full outbox stays due, and must not make a sleeper spin.
  const size_t full = outboxes.CountFull();
  Time deadline = full == ports_.size()
                      ? kNever
                      : std::max(engine_.deadline(), full > 0 ? now + kBusyRetry : Time());
  for (size_t index = 0; index < ports_.size(); ++index) {
    Port& port = ports_[index];
    port.next_read = std::min(port.next_read, now);  // Whichever port ends the sleep must be read.
    deadline = std::min({deadline, port.transport->Deadline(now),
                         outboxes[index].empty() ? kNever : port.retry_at});
  }
  return std::min({deadline, reporter_.deadline(), saboteur_ ? saboteur_->deadline() : kNever});
}

}  // namespace holdfast
