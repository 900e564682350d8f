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

Status Invalid(const std::string& message) { return {StatusCode::kInvalidArgument, message}; }

Status Validate(const EndpointOptions& options) {
  constexpr size_t kMinBytes = 2 * kMaxShortMessage;
  constexpr size_t kMaxCount = size_t{1} << 30;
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
  Result<std::shared_ptr<Transport>> transport =
      options.custom_transport ? options.custom_transport : platform.OpenTransport(options);
  if (!transport.ok()) return transport.status();

  Transport::Properties properties = (*transport)->properties();
  if (properties.max_datagram < Transport::kMinDatagram || properties.locator == Locator()) {
    return Invalid(absl::StrCat("a transport must have a locator, and carry datagrams of ",
                                Transport::kMinDatagram, " bytes"));
  }
  properties.max_datagram = std::min(properties.max_datagram, kMaxDatagram);
  std::shared_ptr<Injector> injector;
  if (*faults != FaultSpec()) {
    *transport = injector = std::make_shared<Injector>(*transport, *faults, options.fault_seed);
  }
  return std::make_unique<Pump>(*std::move(transport), injector.get(),
                                EngineSettings{platform.Seed(),
                                               options.job_key,
                                               options.peer_timeout,
                                               options.limits,
                                               properties,
                                               {peer_events, options.user_data},
                                               platform.HostName()},
                                platform, log);
}

Pump::Pump(std::shared_ptr<Transport> transport, const Injector* injector, EngineSettings settings,
           Platform& platform, holdfast::Log& log)
    : platform_(platform),
      log_(log),
      transport_(std::move(transport)),
      injector_(injector),
      descriptors_(settings.transport.descriptors),
      engine_(std::move(settings)) {}

Counters Pump::counters() {
  Counters counters = engine_.counters();
  if (injector_ != nullptr) counters.injected = injector_->injected();
  return counters;
}

void Pump::Log(const std::string& line, Time now) {
  log_.Add(absl::StrCat(Describe(engine_.address()), ": ", line), now);
}

bool Pump::Progress(Time now) {
  const std::span<const TransportEvent> events = transport_->Receive(now);
  // The waits that the transport measured end after `now`, by however long it took.
  if (!events.empty()) now = platform_.Now();
  for (const TransportEvent& event : events) engine_.OnTransportEvent(event, now);
  engine_.Poll(now);
  return Flush(now) || !events.empty();
}

bool Pump::Flush(Time now) {
  engine_.Flush(now);
  for (const std::string& line : engine_.log()) Log(line, now);
  engine_.log().clear();
  Outbox& outbox = engine_.outbox();
  if (outbox.empty() || now < retry_at_) return false;
  const size_t taken = transport_->Send(outbox.bursts(), now);
  engine_.counters().sent += taken;
  outbox.Consume(taken);

  stuck_since_ = taken > 0 ? kNever : std::min(stuck_since_, now);
  const Duration stuck_for = now - std::min(stuck_since_, now);
  if (stuck_for >= kBusyLimit) {
    outbox.Consume(SIZE_MAX);
    ++engine_.counters().refused;
    stuck_since_ = kNever;
  }
  if (!outbox.empty()) retry_at_ = now + std::max(kBusyRetry, stuck_for / 4);
  return taken > 0;
}

Time Pump::Deadline(Time now) {
  return std::min(engine_.outbox().empty() ? engine_.deadline() : retry_at_,
                  transport_->Deadline(now));
}

}  // namespace holdfast
