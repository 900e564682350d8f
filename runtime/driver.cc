#include "runtime/driver.h"

#include <sys/epoll.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "diagnostics/tracing_transport.h"
#include "runtime/queue_core.h"

namespace holdfast {

namespace {

std::shared_ptr<LocalPort> LocalPortOf(const InterfaceSet& interfaces) {
  for (size_t place = 0; place < interfaces.size(); ++place) {
    if (auto port = std::dynamic_pointer_cast<LocalPort>(interfaces.transport(place))) return port;
  }
  return nullptr;
}

std::vector<Transport::Properties> PropertiesOf(const InterfaceSet& interfaces) {
  return {interfaces.described().begin(), interfaces.described().end()};
}

}  // namespace

Driver::Driver(const EndpointSetup& setup, Platform& platform, holdfast::Log& log, QueueCore* queue)
    : platform_(platform),
      log_(log),
      queue_(queue),
      interfaces_(setup.interfaces),
      local_port_(LocalPortOf(*interfaces_)),
      engine_(setup.engine),
      own_faults_(setup.faults.begin(),
                  setup.faults.begin() + static_cast<ptrdiff_t>(setup.own_faults)),
      fault_seed_(setup.options.fault_seed),
      run_dir_(setup.options.run_dir),
      injector_(setup.faults.empty()
                    ? nullptr
                    : MakeInjector(setup.faults, platform.FaultEpoch(platform.Now()))),
      reporter_(setup.options, {engine_, injector_.get(), platform, *interfaces_,
                                [this](const std::string& line) { Log(line, platform_.Now()); }}),
      pump_(engine_, platform) {
  Connect();
  // Only a reliable channel can repair faults to datagrams.
  const auto local = static_cast<uint8_t>(PlaceOfLocal(engine_.address().locators));
  if (local_port_ && !(injector_ && injector_->Concerns(local)))
    engine_.OfferLosslessChannels(*local_port_);
}

uint64_t Driver::SizeOf(SendBuffers buffers) {
  uint64_t size = 0;
  for (const auto& part : buffers.parts()) size += part.size();
  return size;
}

std::unique_ptr<FaultInjector> Driver::MakeInjector(FaultRules rules, Time epoch) {
  const auto announce = [this](const std::string& line, bool save) {
    Log(line, platform_.Now());
    if (save) reporter_.SaveAll();
  };
  return std::make_unique<FaultInjector>(
      FaultInjector::Setup{std::move(rules), fault_seed_, run_dir_, epoch, engine_, platform_,
                           PropertiesOf(*interfaces_), announce},
      platform_.Now());
}

void Driver::ReplaceJobFaults(const FaultRules& rules, Time now) {
  FaultRules all = own_faults_;
  all.insert(all.end(), rules.begin(), rules.end());
  for (size_t place = 0; place < interfaces_->size(); ++place) pump_.Release(place);
  fault_seed_ = Mix(fault_seed_);
  std::unique_ptr<FaultInjector> earlier = std::exchange(injector_, MakeInjector(all, now));
  if (earlier) injector_->Succeed(std::move(earlier));
  reporter_.SetInjector(injector_.get());
  Connect();
}

std::shared_ptr<Transport> Driver::Wrap(uint8_t interface) {
  std::shared_ptr<Transport> transport = interfaces_->transport(interface);
  if (injector_) transport = injector_->Wrap(transport, interface);
  Trace* trace = reporter_.trace();
  if (trace == nullptr) return transport;
  const auto tracing = std::make_shared<TracingTransport>(
      transport, *trace, engine_.inspector(), interface, [this] { return platform_.Now(); });
  if (transport == local_port_)
    local_port_->Observe(std::bind_front(&TracingTransport::OnSentBeside, tracing.get()));
  return tracing;
}

// Gives the pump the transports that it lacks.
void Driver::Connect() {
  descriptors_.clear();
  for (size_t place = 0; place < interfaces_->size(); ++place) {
    if (!pump_.Has(place)) pump_.Adopt(place, Wrap(static_cast<uint8_t>(place)));
    std::ranges::copy(interfaces_->described()[place].descriptors,
                      std::back_inserter(descriptors_));
  }
  if (interfaces_->descriptor() >= 0) descriptors_.push_back(interfaces_->descriptor());
  if (all_descriptors_.valid()) WatchDescriptors();
}

// Adding one again fails, and does no harm. One that is closed leaves by itself.
void Driver::WatchDescriptors() {
  for (const int descriptor : descriptors_) {
    epoll_event readable{.events = EPOLLIN};
    epoll_ctl(all_descriptors_.get(), EPOLL_CTL_ADD, descriptor, &readable);
  }
}

std::vector<int> Driver::LastingDescriptors() {
  if (!interfaces_->follows_host() || descriptors_.empty()) return descriptors_;
  if (!all_descriptors_.valid()) all_descriptors_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  if (!all_descriptors_.valid()) return descriptors_;
  WatchDescriptors();
  return {all_descriptors_.get()};
}

void Driver::FollowHost(Time now) {
  using enum InterfaceSet::Change;
  const auto change = interfaces_->Follow(now, [this](size_t place) { pump_.Release(place); });
  if (change == kNone) return;
  if (change == kInterfaces) {
    engine_.ChangeInterfaces(interfaces_->described());
    if (injector_) injector_->Cover(PropertiesOf(*interfaces_));
    reporter_.OnInterfacesChanged();
    on_new_address_(engine_.address());
  }
  Connect();
  new_descriptors_ = true;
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
  if (now >= interfaces_->next_look()) FollowHost(now);
  engine_.Poll(now);
  const bool received = pump_.Receive(now);
  return (has_work() && Flush(now)) || received;
}

bool Driver::Flush(Time now) {
  if (injector_ && injector_->due()) injector_->OnTime(now);
  engine_.Flush(now);
  if (engine_.log().pending() || engine_.losses().pending()) {
    for (const std::string& line : engine_.log().Take()) Log(line, now);
    for (const std::string& line : engine_.losses().Take(now))
      log_.AddWithoutLimit(WithEndpointName(line, now));
  }
  return pump_.Send(now);
}

Time Driver::Deadline(Time now) {
  return std::min({pump_.Deadline(now), reporter_.deadline(), interfaces_->Deadline(),
                   injector_ ? injector_->deadline() : kNever});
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
