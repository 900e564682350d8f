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

Status NoSuchHost(size_t host) { return Invalid(absl::StrCat("there is no host ", host)); }

}  // namespace

Result<Simulation> Simulation::Open(const SimulationOptions& options) {
  if (const Result<FaultRules> rules = ParseFaults(options.faults); !rules.ok())
    return rules.status();
  if (options.bits_per_second < kLeastRate || options.latency < Duration::zero() ||
      options.latency > kLongestLatency) {
    return Invalid("bits_per_second must be at least 1000, and latency from 0 to a minute");
  }
  auto world = std::make_shared<sim::World>(
      options.seed,
      sim::NetworkOptions{.latency = options.latency, .bits_per_second = options.bits_per_second});
  world->SetJobFaults(options.faults);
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
