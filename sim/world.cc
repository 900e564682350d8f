#include "sim/world.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "runtime/domain_core.h"
#include "runtime/platform.h"

namespace holdfast::sim {
namespace {

// Polling takes time too. It also lets datagrams gather into batches, as they do on a real host.
constexpr Duration kMinStep = std::chrono::microseconds(2);
constexpr int kFirstPort = 40000;

}  // namespace

class World::HostPlatform final : public Platform {
 public:
  HostPlatform(World& world, size_t index)
      : world_(world), index_(index), host_(world.hosts_[index]) {}

  Time Now() override { return world_.now_; }
  uint64_t Seed() override { return world_.random_.Next(); }
  std::string HostName() override { return absl::StrCat("host", index_); }

  Result<Transports> OpenTransports(const EndpointOptions& options) override {
    const int port = next_port_++;
    Transports transports;
    for (const std::string& own : host_.addresses) {
      const Result<Address> address =
          Address::Resolve(options.bind.empty() ? absl::StrCat(own, ":", port) : options.bind);
      if (!address.ok()) return address.status();
      const Result<std::shared_ptr<Transport>> opened = world_.network_.Open(
          address->locators.front(), [this] { Wake(); }, absl::StrCat("rail", transports.size()));
      if (!opened.ok()) return opened.status();
      transports.push_back(*opened);
      if (!options.bind.empty()) break;
    }
    return transports;
  }

  Duration spin() const override { return {}; }

  void Sleep(std::span<const int> /*descriptors*/, Time until) override {
    do {
      world_.Step(host_.woken ? world_.now_ : until, &host_);
    } while (!host_.woken && world_.now_ < until);
    host_.woken = false;
  }

  void Wake() override { host_.woken = true; }

 private:
  World& world_;
  size_t index_;
  Host& host_;
  int next_port_ = kFirstPort;
};

Domain World::AddHost(std::vector<std::string> addresses) {
  Host& host = hosts_.emplace_back();
  host.addresses = std::move(addresses);
  if (host.addresses.empty())
    host.addresses = {absl::StrCat("10.0.", hosts_.size() / 256, ".", hosts_.size() % 256)};
  const std::shared_ptr<DomainCore> core =
      *DomainCore::Open({.background_thread = false,
                         .log = [this](const std::string& line) { log_.push_back(line); }},
                        std::make_unique<HostPlatform>(*this, hosts_.size() - 1));
  host.domain = core;
  return DomainCore::Handle(core);
}

void World::RunFor(Duration duration) {
  static_cast<void>(RunUntil([] { return false; }, duration));
}

bool World::RunUntil(const std::function<bool()>& done, Duration limit) {
  const Time until = After(now_, limit);
  while (!done()) {
    if (now_ >= until) return false;
    // What this step's polls achieve must be seen before time jumps ahead.
    Step(now_, nullptr);
    if (done()) break;
    Step(until, nullptr);
  }
  return true;
}

void World::Step(Time until, const Host* sleeper) {
  Time next = until;
  for (const Host& host : hosts_) {
    const std::shared_ptr<DomainCore> core = host.domain.lock();
    if (!core || host.paused || &host == sleeper) continue;
    next = std::min(next, After(now_, DomainCore::Handle(core).Poll()));
  }
  next = std::min(next, network_.next_arrival());
  Check(next != kNever, "something in the simulated world can end a wait that has no timeout");
  now_ = std::max(next, now_ + kMinStep);
  network_.DeliverDue(now_);
}

}  // namespace holdfast::sim
