#include "runtime/endpoint_setup.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/random.h"
#include "base/text.h"
#include "faults/parser.h"
#include "runtime/secret_file.h"
#include "transports/ip.h"

namespace holdfast {
namespace {

Status Validate(const EndpointOptions& options) {
  const Limits& limits = options.limits;
  if (limits.send_bytes < Limits::kMinBytes || limits.unexpected_bytes < Limits::kMinBytes)
    return Invalid(
        absl::StrCat("send_bytes and unexpected_bytes must be at least ", Limits::kMinBytes));
  for (const size_t count : {limits.operations, limits.unexpected_messages, limits.peers}) {
    if (count == 0 || count > Limits::kMaxCount)
      return Invalid(absl::StrCat("operations, unexpected_messages and peers must be from 1 to ",
                                  Limits::kMaxCount));
  }
  if (!options.secret.empty() && options.secret.size() < kMinSecret)
    return Invalid(absl::StrCat("a secret must have at least ", kMinSecret, " bytes"));
  return options.peer_timeout > Duration::zero() ? Status()
                                                 : Invalid("peer_timeout must be positive");
}

// One who names a port to listen at means others to dial it by that alone.
bool NeedsToken(const EndpointOptions& options) {
  if (options.admit_anyone) return false;
  if (options.custom_transport || options.bind.empty()) return true;
  const Result<SocketAddress> bound = SocketAddress::Resolve(options.bind);
  return !bound.ok() || bound->port() == 0;
}

Result<std::shared_ptr<InterfaceSet>> OpenInterfaces(const EndpointOptions& options,
                                                     Platform& platform) {
  if (!options.custom_transport) return platform.OpenInterfaces(options);
  const Transport::Properties properties = options.custom_transport->properties();
  if (properties.max_datagram < Transport::kMinDatagram || properties.locator == Locator() ||
      properties.outlets == 0) {
    return Invalid(
        absl::StrCat("a transport must have a locator and an outlet, and carry datagrams of ",
                     Transport::kMinDatagram, " bytes"));
  }
  return InterfaceSet::Of({options.custom_transport});
}

}  // namespace

Result<EndpointSetup> EndpointSetup::From(EndpointOptions options, Platform& platform,
                                          const Regions& regions, CompletionSink* queue) {
  const uint64_t job_seed = Mix(options.fault_seed, platform.JobSeed());
  const Result<FaultRules> own_faults = ParseFaults(options.faults);
  if (!own_faults.ok()) return own_faults.status();
  platform.Amend(options);
  if (Status valid = Validate(options); !valid.ok()) return valid;
  Result<FaultRules> faults = ParseFaults(options.faults);
  if (!faults.ok()) return faults.status();
  if (Status chosen = ChooseVictims(*faults, job_seed, options.ranks); !chosen.ok()) return chosen;
  Result<std::shared_ptr<InterfaceSet>> interfaces = OpenInterfaces(options, platform);
  if (!interfaces.ok()) return interfaces.status();

  EngineSettings engine{.identity = {.random = [&platform] { return platform.Seed(); },
                                     .job_key = options.job_key,
                                     .interfaces = (*interfaces)->described(),
                                     .host = platform.HostName(),
                                     .rank = options.rank,
                                     .needs_token = NeedsToken(options),
                                     .secret = options.secret,
                                     .encrypt = options.encrypt,
                                     .follows_host = (*interfaces)->follows_host()},
                        .peer_timeout = options.peer_timeout,
                        .trust_icmp = options.trust_icmp.value_or(true),
                        .limits = options.limits,
                        .peer_events = {options.peer_events ? queue : nullptr, options.user_data},
                        .target = {&regions, {queue, options.user_data}, options.access_events},
                        .epoch = platform.Epoch(),
                        .samples = !options.stats_dir.empty()};
  return EndpointSetup{std::move(options), *std::move(faults), *std::move(interfaces),
                       std::move(engine), own_faults->size()};
}

}  // namespace holdfast
