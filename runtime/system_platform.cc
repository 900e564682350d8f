#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <ctime>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "base/text.h"
#include "process/descriptor.h"
#include "runtime/platform.h"
#include "runtime/timespec.h"
#include "transports/interfaces.h"
#include "transports/ip.h"
#include "transports/libfabric.h"
#include "transports/libfabric_endpoint.h"
#include "transports/shared_memory.h"
#include "transports/udp.h"
#include "wire/checksum.h"

namespace holdfast {
namespace {

class SystemInterfaces final : public InterfaceSource {
 public:
  explicit SystemInterfaces(const EndpointOptions& options)
      : transport_(options.transport), provider_(options.libfabric_provider) {}

  Result<std::vector<InterfaceAddress>> Addresses() override { return InterfaceAddresses(); }
  Result<std::shared_ptr<Transport>> Open(const Binding& binding) override {
    return transport_ == TransportKind::kLibfabric ? OpenLibfabricTransport(provider_, binding)
                                                   : OpenUdpTransport(binding);
  }
  bool forgetful() const override { return true; }
  bool TakeNews() override { return news_.Take(); }
  int descriptor() const override { return news_.descriptor(); }

 private:
  TransportKind transport_;
  std::string provider_;
  NetworkNews news_;  // From before the first survey, so that no change falls between the two.
};

// For a libfabric provider whose addresses are its own. Each device is one interface.
Result<std::shared_ptr<InterfaceSet>> OpenDevices(const EndpointOptions& options,
                                                  const std::vector<InterfaceAddress>& devices,
                                                  std::shared_ptr<LocalPort> local) {
  const Result<std::vector<InterfaceAddress>> selected =
      SelectInterfaces(options.interfaces, devices);
  if (!selected.ok()) return selected.status();
  std::vector<std::shared_ptr<Transport>> transports;
  Status failure;
  for (const InterfaceAddress& device : *selected) {
    if (transports.size() + 1 == Address::kMaxLocators) break;
    const Result<std::shared_ptr<Transport>> opened =
        OpenLibfabricTransport(options.libfabric_provider, Binding{device});
    if (opened.ok()) transports.push_back(*opened);
    if (failure.ok()) failure = opened.status();
  }
  // One that the user did not ask for can be done without.
  if (transports.empty() || (!failure.ok() && !options.interfaces.empty())) return failure;
  transports.push_back(std::move(local));
  return InterfaceSet::Of(transports);
}

class SystemPlatform final : public Platform {
 public:
  explicit SystemPlatform(Descriptor wakeup) : wakeup_(std::move(wakeup)) {}

  Time Now() override { return std::chrono::steady_clock::now(); }

  Duration Epoch() override {
    return std::chrono::system_clock::now().time_since_epoch() - Now().time_since_epoch();
  }
  bool real() const override { return true; }

  uint64_t Seed() override {
    uint64_t seed = 0;
    Check(getentropy(&seed, sizeof seed) == 0, "the system's generator goes on working");
    return seed;
  }

  std::string HostName() override {
    utsname system{};
    uname(&system);
    return system.nodename;
  }

  Result<std::shared_ptr<InterfaceSet>> OpenInterfaces(const EndpointOptions& options) override {
    std::unique_ptr<LocalHost> host = options.shared_memory ? OpenLocalHost(Seed()) : nullptr;
    std::shared_ptr<LocalPort> local = host ? MakeLocalPort(std::move(host)) : nullptr;
    if (options.transport == TransportKind::kLibfabric) {
      const auto devices = LibfabricEndpoint::Devices(options.libfabric_provider);
      if (!devices.ok()) return devices.status();
      if (!devices->empty()) return OpenDevices(options, *devices, std::move(local));
    }
    return InterfaceSet::Open(options, std::make_unique<SystemInterfaces>(options),
                              std::move(local));
  }

  // Long enough to cover a lost packet's recovery on a local network; waking takes about as long.
  Duration spin() const override { return std::chrono::microseconds(200); }

  void Sleep(std::span<const int> descriptors, Time until) override {
    polled_.assign(1, {wakeup_.get(), POLLIN});
    for (const int descriptor : descriptors) polled_.push_back({descriptor, POLLIN});
    const timespec timeout = ToTimespec(std::max(until - Now(), Duration::zero()));
    ppoll(polled_.data(), polled_.size(), until == kNever ? nullptr : &timeout, nullptr);
    eventfd_t wakes = 0;
    if (polled_.front().revents != 0) eventfd_read(wakeup_.get(), &wakes);
  }

  void Wake() override { eventfd_write(wakeup_.get(), 1); }

  void KillProcess() override { std::raise(SIGKILL); }

  bool ClaimOnce(const std::string& rule, const std::string& run_dir) override {
    if (run_dir.empty()) return true;
    // A host that does not share the folder keeps marks of its own.
    mkdir(run_dir.c_str(), S_IRWXU);
    const std::string mark =
        absl::StrCat(run_dir, "/once-", absl::Hex(wire::Hash(std::as_bytes(std::span(rule)))));
    return mkdir(mark.c_str(), S_IRWXU) == 0 || errno != EEXIST;
  }

  // The kernel's timer continues the process, since none of its threads can. The timer repeats,
  // in case it first fires before the process has stopped.
  Status PauseProcess(Duration duration) override {
    constexpr Duration kAgain = std::chrono::milliseconds(10);
    sigevent event{.sigev_signo = SIGCONT, .sigev_notify = SIGEV_SIGNAL};
    const itimerspec times{ToTimespec(kAgain), ToTimespec(duration)};
    timer_t timer{};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
      return SystemError("cannot make a timer", errno);
    if (timer_settime(timer, 0, &times, nullptr) == 0) std::raise(SIGSTOP);
    timer_delete(timer);
    return {};
  }

 private:
  Descriptor wakeup_;
  std::vector<pollfd> polled_;
};

}  // namespace

Result<std::unique_ptr<Platform>> OpenSystemPlatform() {
  if (std::byte trial{}; getentropy(&trial, sizeof trial) != 0)
    return SystemError("cannot get random numbers", errno);
  Descriptor wakeup(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wakeup.valid()) return SystemError("cannot make an eventfd", errno);
  return std::unique_ptr<Platform>(std::make_unique<SystemPlatform>(std::move(wakeup)));
}

Result<Address> Address::Resolve(std::string_view host_and_port) {
  const Result<SocketAddress> address = SocketAddress::Resolve(host_and_port);
  if (!address.ok()) return address.status();
  return Address{.locators = {address->ToLocator()}};
}

}  // namespace holdfast
