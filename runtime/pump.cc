#include "runtime/pump.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"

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

Status Invalid(const std::string& message) { return {StatusCode::kInvalidArgument, message}; }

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

Result<std::unique_ptr<Pump>> Pump::Open(const EndpointOptions& options, Platform& platform,
                                         holdfast::Log& log, CompletionSink* peer_events) {
  if (Status valid = Validate(options); !valid.ok()) return valid;
  const Result<FaultSpec> faults = FaultSpec::Parse(options.faults);
  if (!faults.ok()) return faults.status();
  const Result<Transports> transports = options.custom_transport
                                            ? Transports{options.custom_transport}
                                            : platform.OpenTransports(options);
  if (!transports.ok()) return transports.status();

  EngineSettings settings{platform.Seed(),
                          options.job_key,
                          options.peer_timeout,
                          options.limits,
                          {},
                          {peer_events, options.user_data},
                          platform.HostName()};
  std::vector<Port> ports;
  for (const std::shared_ptr<Transport>& transport : *transports) {
    Transport::Properties& properties = settings.ports.emplace_back(transport->properties());
    if (properties.max_datagram < Transport::kMinDatagram || properties.locator == Locator() ||
        properties.outlets == 0) {
      return Invalid(
          absl::StrCat("a transport must have a locator and an outlet, and carry datagrams of ",
                       Transport::kMinDatagram, " bytes"));
    }
    properties.max_datagram = std::min(properties.max_datagram, kMaxDatagram);
    Port port{.transport = transport, .next_read = ports.empty() ? Time() : platform.Now()};
    if (*faults != FaultSpec()) {
      const uint64_t seed =
          ports.empty() ? options.fault_seed : Mix(options.fault_seed, ports.size());
      const auto injector = std::make_shared<Injector>(transport, *faults, seed);
      port.transport = injector;
      port.injector = injector.get();
    }
    ports.push_back(port);
  }
  return std::unique_ptr<Pump>(new Pump(std::move(ports), std::move(settings), platform, log));
}

Pump::Pump(std::vector<Port> ports, EngineSettings settings, Platform& platform, holdfast::Log& log)
    : platform_(platform), log_(log), ports_(std::move(ports)), engine_(std::move(settings)) {
  for (const Port& port : ports_) {
    for (const int descriptor : port.transport->properties().descriptors)
      descriptors_.push_back(descriptor);
  }
}

Counters Pump::counters() {
  using Injected = Counters::Injected;
  Counters counters = engine_.counters();
  for (const Port& port : ports_) {
    if (port.injector == nullptr) continue;
    for (const auto count : {&Injected::dropped, &Injected::duplicated, &Injected::reordered,
                             &Injected::delayed, &Injected::corrupted, &Injected::truncated}) {
      counters.injected.*count += port.injector->injected().*count;
    }
  }
  return counters;
}

void Pump::Log(const std::string& line, Time now) {
  log_.Add(absl::StrCat(Describe(engine_.address()), ": ", line), now);
}

bool Pump::Progress(Time now) {
  bool received = false;
  for (size_t index = 0; index < ports_.size(); ++index)
    received = Receive(static_cast<uint8_t>(index), now) || received;
  engine_.Poll(now);
  return Flush(now) || received;
}

bool Pump::Receive(uint8_t index, Time& now) {
  Port& port = ports_[index];
  if (now < port.next_read) return false;
  if (port.next_read != Time()) port.next_read = now + kUnusedPortInterval;
  bool received = false;
  for (size_t budget = kReceiveBudget; budget > 0;) {
    const std::span<const TransportEvent> events = port.transport->Receive(now);
    if (events.empty()) break;
    received = true;
    // The waits that the transport measured end after `now`, by however long it took.
    now = platform_.Now();
    for (const TransportEvent& event : events) {
      if (event.error == 0) port.next_read = Time();
      budget -= std::min(budget, event.burst.bytes.size() + kEventCost);
      engine_.OnTransportEvent(index, event, now);
    }
    if (events.size() < kBacklogBatch) break;
  }
  return received;
}

bool Pump::Flush(Time now) {
  Outboxes& outboxes = engine_.outboxes();
  engine_.Flush(now, /*stuck=*/outboxes.CountFull());
  for (const std::string& line : engine_.log()) Log(line, now);
  engine_.log().clear();
  bool sent = false;
  for (size_t index = 0; index < ports_.size(); ++index)
    sent = Send(ports_[index], outboxes[index], now) || sent;
  return sent;
}

bool Pump::Send(Port& port, Outbox& outbox, Time now) {
  if (outbox.empty() || now < port.retry_at) return false;
  const size_t taken = port.transport->Send(outbox.bursts(), now);
  engine_.counters().sent += taken;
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
  return deadline;
}

}  // namespace holdfast
