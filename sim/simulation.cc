// The public face of World.

#include "holdfast/simulation.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "faults/parser.h"
#include "sim/world.h"

namespace holdfast {

namespace {

constexpr uint64_t kLeastRate = 1000;
constexpr Duration kLongestLatency = std::chrono::minutes(1);
constexpr size_t kLeastQueue = 16 << 10;
constexpr size_t kLargestQueue = 1 << 30;
constexpr size_t kMostSpines = 1024;

bool IsLatency(Duration time) { return time >= Duration::zero() && time <= kLongestLatency; }
bool IsRateOrNone(uint64_t rate) { return rate == 0 || rate >= kLeastRate; }

Status NoSuchHost(size_t host) { return Invalid(absl::StrCat("there is no host ", host)); }

}  // namespace

Result<Simulation> Simulation::Open(const SimulationOptions& options) {
  if (options.bits_per_second < kLeastRate || !IsLatency(options.latency)) {
    return Invalid("bits_per_second must be at least 1000, and latency from 0 to a minute");
  }
  if (!IsRateOrNone(options.policed_bits_per_second) ||
      !IsRateOrNone(options.spine_bits_per_second))
    return Invalid("policed_bits_per_second and spine_bits_per_second must be 0, or at least 1000");
  if (options.queue_bytes < kLeastQueue ||
      std::max(options.queue_bytes, options.mark_bytes) > kLargestQueue)
    return Invalid("queue_bytes must be from 16 KiB to 1 GiB, and mark_bytes at most 1 GiB");
  if (options.spines > kMostSpines || options.hosts_per_leaf == 0 ||
      !IsLatency(options.time_per_datagram))
    return Invalid(
        "there may be up to 1024 spines, hosts_per_leaf must be at least 1, and time_per_datagram "
        "from 0 to a minute");
  auto world = std::make_shared<sim::World>(
      options.seed, sim::NetworkOptions{.latency = options.latency,
                                        .bits_per_second = options.bits_per_second,
                                        .queue_bytes = options.queue_bytes,
                                        .mark_bytes = options.mark_bytes,
                                        .policed_bits_per_second = options.policed_bits_per_second,
                                        .time_per_datagram = options.time_per_datagram,
                                        .spines = options.spines,
                                        .hosts_per_leaf = options.hosts_per_leaf,
                                        .spine_bits_per_second = options.spine_bits_per_second});
  if (const Status set = world->ReplaceJobFaults(options.faults); !set.ok()) return set;
  return Simulation(std::move(world));
}

Domain Simulation::AddHost(size_t rails) {
  std::vector<std::string> addresses;
  while (addresses.size() < std::min(rails, Address::kMaxLocators)) {
    addresses.push_back(sim::World::AddressOf(world_->hosts(), addresses.size()));
  }
  return world_->AddHost(std::move(addresses));
}

void Simulation::Spawn(std::function<void()> program) { world_->Spawn(std::move(program)); }

Status Simulation::Join(Duration limit) {
  if (world_->in_program()) return Invalid("a program cannot wait for all programs");
  // An endless wait would never be found out.
  limit = std::min<Duration>(limit, std::chrono::years(100));
  if (world_->RunUntil([this] { return world_->programs() == 0; }, limit)) return {};
  const std::string blocked = world_->DescribeBlocked();
  world_->EndPrograms();
  return {StatusCode::kTimedOut, absl::StrCat("after ", FormatDuration(limit),
                                              ", programs were still waiting in: ", blocked)};
}

void Simulation::RunFor(Duration duration) { world_->RunFor(duration); }
Duration Simulation::elapsed() const { return world_->elapsed(); }

Status Simulation::Kill(size_t host) {
  if (host >= world_->hosts()) return NoSuchHost(host);
  world_->Kill(host);
  return {};
}

Status Simulation::Pause(size_t host, Duration duration) {
  if (host >= world_->hosts()) return NoSuchHost(host);
  world_->Pause(host, duration);
  return {};
}

Status Simulation::SetFaults(const std::string& faults) { return world_->ReplaceJobFaults(faults); }

void Simulation::SetFates(Fates fates) {
  if (!fates) return world_->network().SetFates(nullptr);
  world_->network().SetFates(
      [&world = *world_, fates = std::move(fates)](const sim::Network::Datagram& datagram) {
        return fates({world.HostAt(datagram.from), world.HostAt(datagram.to), datagram.bytes});
      });
}

Status Simulation::Impair(size_t spine, const SpineTrouble& trouble) {
  sim::Fabric& fabric = world_->network().fabric();
  if (spine >= fabric.spines()) return Invalid(absl::StrCat("there is no spine ", spine));
  if (!(trouble.loss >= 0 && trouble.loss <= 1) || !IsRateOrNone(trouble.bits_per_second) ||
      !IsLatency(trouble.delay))
    return Invalid(
        "loss must be from 0 to 1, bits_per_second 0 or at least 1000, and delay from 0 to a "
        "minute");
  fabric.Impair(spine, trouble);
  return {};
}

Status Simulation::Reroute(Duration latency) {
  if (!IsLatency(latency)) return Invalid("latency must be from 0 to a minute");
  world_->network().Reroute(latency);
  return {};
}

std::vector<std::string> Simulation::RulesThatNeverFired() const {
  std::vector<std::string> idle;
  for (const FaultRule& rule : *ParseFaults(*world_->job_faults())) {
    if (!world_->Fired(rule.text)) idle.push_back(rule.text);
  }
  return idle;
}

const std::vector<std::string>& Simulation::log() const { return world_->log(); }
uint64_t Simulation::digest() const { return world_->network().digest(); }

}  // namespace holdfast
