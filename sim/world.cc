#include "sim/world.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/address_text.h"
#include "base/deadline.h"
#include "faults/parser.h"
#include "runtime/domain_core.h"
#include "runtime/platform.h"

namespace holdfast::sim {

namespace {

// Polling takes time too. It also lets datagrams gather into batches, as they do on a real host.
constexpr Duration kMinStep = std::chrono::microseconds(2);
constexpr int kFirstPort = 40000;
// What a program whose host was killed may do before it is unwound, and then all programs.
constexpr uint64_t kCallsToReturn = 1'000'000;
constexpr int kRoundsToReturn = 1000;
constexpr int kMaxRoundsToEnd = 100'000;

struct Unwinding {};

// For a mistake of the simulator's user that no call could report.
[[noreturn]] void Misuse(const char* what) {
  std::fprintf(stderr, "holdfast: the simulation cannot go on: %s\n", what);
  std::abort();
}

}  // namespace

// For one endpoint, which listens on `port` unless it binds another.
class World::HostInterfaces final : public InterfaceSource {
 public:
  HostInterfaces(World& world, Host& host, uint16_t port)
      : world_(world), host_(host), port_(port), heard_(host.readdressings) {}

  Result<std::vector<InterfaceAddress>> Addresses() override {
    std::vector<InterfaceAddress> all;
    for (const std::string& own : host_.addresses) {
      InterfaceAddress& one = all.emplace_back(InterfaceAddress{absl::StrCat("rail", all.size())});
      if (own.empty()) continue;
      const Result<SocketAddress> address = SocketAddress::Resolve(own + ":0");
      if (!address.ok()) return address.status();
      one.address = *address;
    }
    return all;
  }

  Result<std::shared_ptr<Transport>> Open(const Binding& binding) override {
    const SocketAddress address =
        binding.discovered ? binding.address.WithPort(port_) : binding.address;
    Result<std::shared_ptr<Transport>> opened = world_.network_.Open(
        address.ToLocator(), [&world = world_, &host = host_] { world.Wake(host); },
        binding.discovered ? binding.name : "rail0");
    std::erase_if(host_.ports, std::mem_fn(&std::weak_ptr<Transport>::expired));
    if (opened.ok()) host_.ports.emplace_back(*opened);
    return opened;
  }

  bool forgetful() const override { return world_.network_.options().forgetful; }
  // An endpoint that was killed opens nothing more.
  bool TakeNews() override {
    return std::exchange(heard_, host_.readdressings) != host_.readdressings &&
           deaths_ == host_.deaths;
  }
  int descriptor() const override { return -1; }

 private:
  World& world_;
  Host& host_;
  uint16_t port_;
  uint64_t heard_;
  uint64_t deaths_ = host_.deaths;
};

class World::HostPlatform final : public Platform {
 public:
  HostPlatform(World& world, Host& host) : world_(world), host_(host) {}

  // Whatever sets a deadline reads the clock first.
  Time Now() override {
    world_.NoteCall(host_);
    if (world_.running_ != nullptr) world_.running_->wait.host = &host_;
    return world_.now_;
  }
  Duration Epoch() override { return {}; }
  bool real() const override { return false; }
  uint64_t Seed() override { return world_.random_.Next(); }
  std::string HostName() override { return absl::StrCat("host", host_.number); }

  Result<std::shared_ptr<InterfaceSet>> OpenInterfaces(const EndpointOptions& options) override {
    const auto port =
        static_cast<uint16_t>(options.ports.low != 0 ? options.ports.low : next_port_++);
    std::shared_ptr<SharedHost::Port> local;
    if (world_.network_.options().shared_memory && options.shared_memory) {
      std::erase_if(host_.local_ports, std::mem_fn(&std::weak_ptr<SharedHost::Port>::expired));
      local = world_.shared_host_.Open(Seed(), [this] { Wake(); });
      host_.local_ports.emplace_back(local);
    }
    return InterfaceSet::Open({.bind = options.bind},
                              std::make_unique<HostInterfaces>(world_, host_, port), local);
  }

  // Every call asks this before it waits.
  Duration spin() const override {
    if (host_.blocked) Misuse("two programs are blocked in one host");
    return {};
  }

  void Sleep(std::span<const int> /*descriptors*/, Time until) override {
    host_.blocked = true;
    world_.Block({&host_, until});
    host_.blocked = host_.woken = false;
  }

  void Wake() override { world_.Wake(host_); }

  void KillProcess() override { world_.CutOff(host_); }
  Status PauseProcess(Duration duration) override {
    world_.Pause(host_.number, duration);
    return {};
  }
  void OnRuleFired(const std::string& rule) override { world_.fired_.insert(rule); }
  Time FaultEpoch(Time now) const override {
    return world_.job_faults_ ? world_.fault_epoch_ : now;
  }
  bool ClaimOnce(const std::string& rule, const std::string& /*run_dir*/) override {
    return world_.claimed_.insert(rule).second;
  }
  uint64_t JobSeed() const override { return world_.seed_; }
  void BeforeCallOnKilled() override { world_.BeforeCallOnKilled(host_); }

  void Amend(EndpointOptions& options) override {
    if (options.trace_dir.empty()) options.trace_dir = world_.trace_folder_;
    if (options.custom_transport)
      options.custom_transport = world_.network_.Digesting(options.custom_transport);
    if (!world_.job_faults_) return;
    options.rank = options.rank.value_or(host_.number);
    options.fault_seed = Mix(options.fault_seed, Seed());
    if (!world_.job_faults_->empty())
      absl::StrAppend(&options.faults, options.faults.empty() ? "" : "\n", *world_.job_faults_);
  }

 private:
  World& world_;
  Host& host_;
  int next_port_ = kFirstPort;
};

std::string World::AddressOf(size_t host, size_t rail) {
  return absl::StrCat("10.", rail, ".", (host + 1) / 256, ".", (host + 1) % 256);
}

Domain World::AddHost(std::vector<std::string> addresses) {
  Host& host = hosts_.emplace_back();
  host.number = hosts_.size() - 1;
  host.addresses =
      addresses.empty() ? std::vector{AddressOf(host.number, 0)} : std::move(addresses);
  const std::shared_ptr<DomainCore> core =
      *DomainCore::Open({.background_thread = false,
                         .log = [this](const std::string& line) { log_.push_back(line); }},
                        std::make_unique<HostPlatform>(*this, host));
  host.domain = core;
  return DomainCore::Handle(core);
}

void World::Readdress(size_t host, size_t rail, const std::string& address) {
  std::vector<std::string>& addresses = hosts_[host].addresses;
  addresses.resize(std::max(addresses.size(), rail + 1));
  const auto set_absent = [&](bool absent) {
    if (const Result<SocketAddress> own = SocketAddress::Resolve(addresses[rail] + ":0"); own.ok())
      network_.site().SetAbsent(own->ToLocator(), absent);
  };
  set_absent(true);
  addresses[rail] = address;
  set_absent(false);
  ++hosts_[host].readdressings;
  Wake(hosts_[host]);
}

void World::Wake(Host& host) {
  host.woken = host.blocked;
  deadlines_.Set(host, now_);
}

void World::Pause(size_t host, Duration duration) {
  hosts_[host].paused_until = std::max(hosts_[host].paused_until, After(now_, duration));
  for (const std::weak_ptr<Transport>& port : hosts_[host].ports) {
    if (const std::shared_ptr<Transport> open = port.lock())
      network_.Freeze(open->properties().locator, hosts_[host].paused_until);
  }
  for (const std::weak_ptr<SharedHost::Port>& port : hosts_[host].local_ports) {
    if (const auto open = port.lock()) open->Freeze(hosts_[host].paused_until);
  }
}

void World::Kill(size_t host) {
  CutOff(hosts_[host]);
  AbortIfDying(hosts_[host]);
}

void World::CutOff(Host& host) {
  for (const std::weak_ptr<Transport>& port : std::exchange(host.ports, {})) {
    if (const std::shared_ptr<Transport> open = port.lock())
      network_.Unplug(open->properties().locator);
  }
  for (const std::weak_ptr<SharedHost::Port>& port : std::exchange(host.local_ports, {})) {
    if (const auto open = port.lock()) open->Unplug();
  }
  if (observer_.killed) observer_.killed(host.number);
  ++host.deaths;
  host.dying = true;
  host.paused_until = {};
  if (const std::shared_ptr<DomainCore> core = host.domain.lock()) core->MarkAsKilled();
  NoteCall(host);
}

void World::BeforeCallOnKilled(Host& host) {
  AbortIfDying(host);
  // It may have opened another endpoint since.
  if (running_ == nullptr || !host.ports.empty()) return;
  if (++running_->calls_on_killed > kCallsToReturn) running_->doomed = true;
  UnwindIfDoomed();
}

void World::UnwindIfDoomed() {
  if (running_->doomed && std::uncaught_exceptions() == 0) throw Unwinding();
}

World::Program::Program(std::function<void()> body)
    : strand([body = std::move(body)] {
        try {
          body();
        } catch (const Unwinding&) {
          return;
        }
      }) {}

Status World::ReplaceJobFaults(std::string faults) {
  Result<FaultRules> rules = ParseFaults(faults);
  if (!rules.ok()) return rules.status();
  if (Status chosen = ChooseVictims(*rules, Mix(EndpointOptions().fault_seed, seed_), std::nullopt);
      !chosen.ok())
    return chosen;
  job_faults_ = std::move(faults);
  fault_epoch_ = now_;
  fired_.clear();
  claimed_.clear();
  for (Host& host : hosts_) {
    if (const std::shared_ptr<DomainCore> core = host.domain.lock()) core->ReplaceJobFaults(*rules);
    Wake(host);
  }
  return {};
}

size_t World::HostAt(const Locator& locator) const {
  const std::string address = WithoutPort(locator.ToString());
  for (const Host& host : hosts_) {
    if (std::ranges::count(host.addresses, address) > 0) return host.number;
  }
  return SIZE_MAX;
}

void World::AbortIfDying(Host& host) {
  const std::shared_ptr<DomainCore> core = host.domain.lock();
  if (std::exchange(host.dying, false) && core) core->Abort();
}

void World::Spawn(std::function<void()> body) {
  try {
    programs_.emplace_back(std::move(body));
  } catch (const std::system_error&) {
    throw std::bad_alloc();  // There is no room for its thread, and no other exception may leave.
  }
}

std::string World::DescribeBlocked() const {
  return absl::StrJoin(programs_, ", ", [](std::string* out, const Program& program) {
    const Host* host = program.wait.host;
    out->append(host != nullptr ? absl::StrCat("host", host->number) : "RunFor()");
  });
}

void World::EndPrograms() {
  for (int round = 0; !programs_.empty(); ++round) {
    if (round == kMaxRoundsToEnd)
      Misuse("a program does not return, though its host has been killed");
    for (Program& program : programs_) {
      if (program.wait.host != nullptr) Kill(program.wait.host->number);
      program.wait.until = {};
      program.doomed = program.doomed || round >= kRoundsToReturn;
    }
    Settle();
    Advance(now_);
  }
}

void World::RunFor(Duration duration) {
  static_cast<void>(RunUntil([] { return false; }, duration));
}

bool World::RunUntil(const std::function<bool()>& done, Duration limit) {
  const Time until = After(now_, limit);
  if (running_ != nullptr) {
    Block({running_->wait.host, until, /*computing=*/true});
    UnwindIfDoomed();
    return done();
  }
  for (Settle(); !done(); Settle()) {
    if (now_ >= until) return false;
    Advance(until);
  }
  return true;
}

Time World::Wait::ends() const {
  return host == nullptr ? until
                         : std::max(host->woken && !computing ? Time() : until, host->paused_until);
}

void World::Block(const Wait& wait) {
  if (running_ != nullptr) {
    running_->wait = wait;
    running_->calls_on_killed = 0;
    running_->strand.Yield();
    return;
  }
  do {
    Settle();
    Advance(wait.ends());
  } while (now_ < wait.ends());
}

void World::NoteCall(Host& host) {
  if (!std::exchange(host.called, true)) called_.push_back(&host);
}

void World::Settle() {
  std::vector<Program*> ready;
  for (Program& program : programs_) {
    if (now_ < program.wait.ends()) continue;
    ready.push_back(&program);
    std::swap(ready.back(), ready[turns_.Below(ready.size())]);
  }
  for (Program* program : ready) {
    if (now_ < program->wait.ends()) continue;  // Another has paused its host.
    running_ = program;
    program->strand.Resume();
    running_ = nullptr;
  }
  programs_.remove_if([](const Program& program) { return program.strand.ended(); });
  while (Timer* due = deadlines_.PopDue(now_)) NoteCall(static_cast<Host&>(*due));
  // Serving one host may call another, which lengthens the list.
  for (size_t i = 0; i < called_.size(); ++i) Serve(*called_[i]);
}

void World::Serve(Host& host) {
  AbortIfDying(host);
  const std::shared_ptr<DomainCore> core = host.domain.lock();
  if (!core || host.blocked || now_ < host.paused_until) return;
  DomainCore::Handle(core).Poll();
  AbortIfDying(host);
  if (observer_.polled) observer_.polled(host.number);
}

void World::Advance(Time until) {
  for (Host* host : called_) {
    const std::shared_ptr<DomainCore> core = host->domain.lock();
    const Time deadline = core && !host->blocked ? core->NextPoll() : kNever;
    deadlines_.Set(*host, host->dying ? now_ : std::max(deadline, host->paused_until));
    host->called = false;
  }
  called_.clear();

  Time next = std::min({until, deadlines_.next(), network_.next_arrival()});
  for (const Program& program : programs_) next = std::min(next, program.wait.ends());
  if (next == kNever) Misuse("a call is waiting for something that will never happen");
  now_ = std::max(next, now_ + kMinStep);
  network_.DeliverDue(now_);
}

}  // namespace holdfast::sim
