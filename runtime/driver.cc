#include "runtime/driver.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "diagnostics/tracing_transport.h"
#include "runtime/queue_core.h"

namespace holdfast {

Driver::Driver(const EndpointSetup& setup, Platform& platform, holdfast::Log& log, QueueCore* queue)
    : platform_(platform),
      log_(log),
      queue_(queue),
      local_port_(std::dynamic_pointer_cast<LocalPort>(setup.transports.back())),
      engine_(setup.engine),
      injector_(MakeInjector(setup)),
      reporter_(setup.options, {engine_, injector_.get(), platform, setup.transports,
                                [this](const std::string& line) { Log(line, platform_.Now()); }}),
      pump_(engine_, Wrap(setup.transports), platform) {
  // Only a reliable channel can repair faults to datagrams.
  const auto last = static_cast<uint8_t>(setup.transports.size() - 1);
  if (local_port_ && !(injector_ && injector_->Concerns(last)))
    engine_.OfferLosslessChannels(*local_port_);
}

std::unique_ptr<FaultInjector> Driver::MakeInjector(const EndpointSetup& setup) {
  if (setup.faults.empty()) return nullptr;
  return std::make_unique<FaultInjector>(setup.faults, setup.options.fault_seed, engine_,
                                         setup.engine.identity.interfaces, platform_,
                                         platform_.Now(), [this](const std::string& line) {
                                           Log(line, platform_.Now());
                                           reporter_.SaveAll();
                                         });
}

Transports Driver::Wrap(Transports transports) {
  for (size_t index = 0; index < transports.size(); ++index) {
    std::shared_ptr<Transport>& transport = transports[index];
    const auto interface = static_cast<uint8_t>(index);
    if (injector_) transport = injector_->Wrap(transport, interface);
    Trace* trace = reporter_.trace();
    if (trace == nullptr) continue;
    const auto tracing = std::make_shared<TracingTransport>(
        transport, *trace, engine_.inspector(), interface, [this] { return platform_.Now(); });
    if (transport == local_port_)
      local_port_->Observe(std::bind_front(&TracingTransport::OnSentBeside, tracing.get()));
    transport = tracing;
  }
  return transports;
}

std::string Driver::WithEndpointName(const std::string& line, Time now) {
  if (Trace* trace = reporter_.trace()) trace->OnLine(line, now);
  return absl::StrCat(Describe(engine_.address()), ": ", line);
}

bool Driver::Progress(Time now, bool unattended) {
  if (injector_ && now >= injector_->deadline()) {
    injector_->OnTime(now);
    now = platform_.Now();
  }
  if (now >= reporter_.next_look()) reporter_.OnTime(now, unattended);
  engine_.Poll(now);
  const bool received = pump_.Receive(now);
  return (has_work() && Flush(now)) || received;
}

bool Driver::Flush(Time now) {
  engine_.Flush(now);
  if (engine_.log().pending() || engine_.losses().pending()) {
    for (const std::string& line : engine_.log().Take()) Log(line, now);
    for (const std::string& line : engine_.losses().Take(now))
      log_.AddWithoutLimit(WithEndpointName(line, now));
  }
  return pump_.Send(now);
}

Time Driver::Deadline(Time now) {
  return std::min(
      {pump_.Deadline(now), reporter_.deadline(), injector_ ? injector_->deadline() : kNever});
}

// The injector may be delaying datagrams, and a program may be waiting on the queue's descriptor.
bool Driver::NeedsListener(Time until) {
  return has_work() || engine_.deadline() < until || injector_ ||
         (queue_ != nullptr && queue_->has_descriptor());
}

Status Driver::FinishClosing(Engine::GaveUp cause) {
  Status outcome = engine_.FinishClosing(cause);
  Flush(platform_.Now());
  reporter_.Conclude();
  return outcome;
}

void Driver::EndLease() {
  if (local_port_) local_port_->EndLease();
}

void Driver::AlertQueue() {
  if (queue_ != nullptr) queue_->Alert();
}

}  // namespace holdfast
