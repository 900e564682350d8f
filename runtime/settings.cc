#include "holdfast/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "runtime/fault_file.h"
#include "runtime/secret_file.h"
#include "runtime/setting_values.h"
#include "runtime/stats_client.h"
#include "transports/interfaces.h"

namespace holdfast {
namespace {

constexpr std::string_view kPrefix = "FI_HOLDFAST_";

Status Require(bool holds, const std::string& value, const char* expected) {
  if (holds) return {};
  return Invalid(absl::StrCat("bad value ", Quoted(value), ": expected ", expected));
}

struct Definition : Setting {
  Status (*apply)(const std::string& value, EndpointOptions& options);
};

constexpr std::array kDefinitions{
    Definition{{"iface",
                "The interfaces to use: names with * as a wildcard, or subnets, separated by "
                "commas. Those after a ^ are left out",
                "all that reach the peer"},
               [](const std::string& value, EndpointOptions& options) {
                 options.interfaces = value;
                 // A libfabric provider's devices are known only once it is opened.
                 if (options.transport != TransportKind::kUdp) return Status();
                 const Result<std::vector<InterfaceAddress>> all = InterfaceAddresses();
                 return all.ok() ? SelectInterfaces(value, *all).status() : all.status();
               }},
    Definition{
        {"port_range", "The UDP ports that every socket is held to, such as 20000-20099", "any"},
        [](const std::string& value, EndpointOptions& options) {
          const std::pair<std::string, std::string> ends =
              absl::StrSplit(value, absl::MaxSplits('-', 1));
          uint32_t low = 0;
          uint32_t high = 0;
          const bool read =
              absl::SimpleAtoi(ends.first, &low) && absl::SimpleAtoi(ends.second, &high);
          options.ports = {static_cast<uint16_t>(low), static_cast<uint16_t>(high)};
          return Require(read && low > 0 && low <= high && high <= UINT16_MAX, value,
                         "LOW-HIGH between 1 and 65535, such as 20000-20099");
        }},
    Definition{{"transport",
                "How datagrams travel: udp, or libfabric:PROVIDER for the datagram endpoints of "
                "another provider",
                "udp"},
               [](const std::string& value, EndpointOptions& options) {
                 return Require(ReadTransport(value, options), value, kTransportChoices);
               }},
    Definition{{"shm", "Whether processes on one host use shared memory", "yes"},
               [](const std::string& value, EndpointOptions& options) {
                 return Require(absl::SimpleAtob(value, &options.shared_memory), value,
                                "yes or no");
               }},
    Definition{
        {"peer_timeout",
         "How long a peer that is awaited may stay silent before it is lost, such as 30s, or inf",
         "15m"},
        [](const std::string& value, EndpointOptions& options) {
          options.peer_timeout = ParseDuration(value).value_or(Duration::zero());
          return Require(options.peer_timeout > Duration::zero(), value,
                         "a time above zero with its unit, such as 30s or 5m, or inf");
        }},
    Definition{{"trust_icmp",
                "Whether a peer is lost as soon as its host says that its port is closed, as a "
                "firewall may too",
                "no in an MPI job, and otherwise yes"},
               [](const std::string& value, EndpointOptions& options) {
                 return Require(absl::SimpleAtob(value, &options.trust_icmp.emplace()), value,
                                "yes or no");
               }},
    Definition{
        {"unexpected_bytes",
         "The payload bytes to hold for messages that no receive has matched yet", "67108864"},
        [](const std::string& value, EndpointOptions& options) {
          size_t& bytes = options.limits.unexpected_bytes;
          return Require(absl::SimpleAtoi(value, &bytes) && bytes >= Limits::kMinBytes, value,
                         "a whole number of bytes, at least 131072");
        }},
    Definition{{"unexpected_messages", "How many such messages to hold before their senders wait",
                "1048576"},
               [](const std::string& value, EndpointOptions& options) {
                 size_t& count = options.limits.unexpected_messages;
                 return Require(
                     absl::SimpleAtoi(value, &count) && count > 0 && count <= Limits::kMaxCount,
                     value, "a whole number from 1 to 1073741824");
               }},
    Definition{{"job_key", "Any text. Processes with different keys refuse each other", "none"},
               [](const std::string& value, EndpointOptions& options) {
                 options.job_key = value;
                 return Status();
               }},
    Definition{{"secret_file",
                "A file with a secret, which only its owner may read. Only processes with the same "
                "secret can connect",
                "none"},
               [](const std::string& value, EndpointOptions& options) {
                 const Result<std::string> secret = ReadSecretFile(value);
                 if (secret.ok()) options.secret = *secret;
                 return secret.status();
               }},
    Definition{{"encrypt", "Whether to encrypt all that crosses the network", "no"},
               [](const std::string& value, EndpointOptions& options) {
                 return Require(absl::SimpleAtob(value, &options.encrypt), value, "yes or no");
               }},
    Definition{{"faults", "Faults to inject, such as 'loss=5% corrupt=1%', or @FILE", "none"},
               [](const std::string& value, EndpointOptions& options) {
                 const Result<FaultRules> rules = LoadFaults(value);
                 if (rules.ok()) options.faults = FormatFaults(*rules);
                 return rules.status();
               }},
    Definition{{"seed", "The seed of the injected faults", "1"},
               [](const std::string& value, EndpointOptions& options) {
                 return Require(absl::SimpleAtoi(value, &options.fault_seed), value,
                                "a whole number");
               }},
    Definition{
        {"summary", "Whether each endpoint prints what it sent and repaired when it closes", "no"},
        [](const std::string& value, EndpointOptions& options) {
          return Require(absl::SimpleAtob(value, &options.summary), value, "yes or no");
        }},
    Definition{
        {"stats_dir", "A folder in which each endpoint keeps a file of its statistics", "none"},
        [](const std::string& value, EndpointOptions& options) {
          options.stats_dir = value;
          return Status();
        }},
    Definition{{"stats_interval", "How often each endpoint saves that file", "by the job's size"},
               [](const std::string& value, EndpointOptions& options) {
                 const Duration time = ParseDuration(value).value_or(kForever);
                 options.stats_interval = time;
                 return Require(
                     time >= std::chrono::milliseconds(100) && time <= std::chrono::hours(24),
                     value, "a time from 100ms to 24h");
               }},
    Definition{
        {"run_id", "Any text, for those files. `holdfast run` sets it to find its own", "none"},
        [](const std::string& value, EndpointOptions& options) {
          options.run_id = value;
          return Status();
        }},
    Definition{{"run_dir", "A folder that `holdfast run` makes for rules that fire once", "none"},
               [](const std::string& value, EndpointOptions& options) {
                 options.run_dir = value;
                 return Status();
               }},
    Definition{
        {"order_dir", "A folder that `holdfast run` makes for recording and replaying", "none"},
        [](const std::string& value, EndpointOptions& options) {
          options.order_dir = value;
          return Status();
        }},
    Definition{{"stats_server",
                "Where `holdfast run` takes those files from hosts that do not share their folder",
                "none"},
               [](const std::string& value, EndpointOptions& options) {
                 options.stats_server = value;
                 return StatsServerAddress::Parse(value).status();
               }},
    Definition{{"trace_dir", "A folder in which each endpoint leaves a trace of its last datagrams",
                "none"},
               [](const std::string& value, EndpointOptions& options) {
                 options.trace_dir = value;
                 return Status();
               }},
};

// The nearest launcher must come first: mpirun's ranks inherit the SLURM_PROCID of its daemon.
std::optional<uint32_t> NumberFromLauncher(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* value = std::getenv(variable);
    if (uint32_t number = 0; value != nullptr && absl::SimpleAtoi(value, &number)) return number;
  }
  return std::nullopt;
}

std::string TextFromLauncher(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable)) return value;
  }
  return "";
}

}  // namespace

std::vector<Setting> Settings() { return {kDefinitions.begin(), kDefinitions.end()}; }

Status ApplySetting(std::string_view name, std::string_view value, EndpointOptions& options) {
  std::vector<std::string> names;
  for (const Definition& definition : kDefinitions) {
    names.emplace_back(definition.name);
    if (name != definition.name) continue;
    EndpointOptions changed = options;
    Status status =
        definition.apply(std::string(absl::StripAsciiWhitespace(std::string(value))), changed);
    if (status.ok()) options = std::move(changed);
    return status;
  }
  return Invalid(absl::StrCat("no such setting; there are ", absl::StrJoin(names, ", ")));
}

Status ApplyEnvironment(EndpointOptions& options,
                        absl::FunctionRef<bool(const std::string&)> heeded) {
  std::vector<std::pair<std::string, std::string>> assignments;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(kPrefix))
      assignments.push_back(absl::StrSplit(*entry, absl::MaxSplits('=', 1)));
  }
  // The transport says what the interfaces can be.
  std::stable_partition(assignments.begin(), assignments.end(),
                        [](const auto& one) { return one.first == "FI_HOLDFAST_TRANSPORT"; });
  for (const auto& assignment : assignments) {
    const std::string value(absl::StripAsciiWhitespace(assignment.second));
    if (value.empty()) continue;
    const std::string name = absl::AsciiStrToLower(assignment.first.substr(kPrefix.size()));
    if (!heeded(name)) continue;
    if (const Status status = ApplySetting(name, value, options); !status.ok()) {
      return {status.code(),
              absl::StrCat(absl::CHexEscape(assignment.first), ": ", status.message())};
    }
  }
  return {};
}

Result<EndpointOptions> OptionsFromEnvironment() {
  const std::string batch_id =
      TextFromLauncher({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"});
  const std::string launch_id = TextFromLauncher({"PMIX_NAMESPACE"});
  EndpointOptions options{
      .job_id = launch_id.empty() ? batch_id : launch_id,
      .rank = NumberFromLauncher(
          {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PMIX_RANK", "SLURM_PROCID"}),
      .ranks = NumberFromLauncher({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}),
      .batch_id = batch_id};
  if (Status applied = ApplyEnvironment(options, [](const std::string&) { return true; });
      !applied.ok())
    return applied;
  return options;
}

}  // namespace holdfast
