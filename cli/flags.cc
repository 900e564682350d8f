#include "cli/flags.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/text.h"
#include "runtime/setting_values.h"

namespace holdfast::cli {

namespace {

constexpr uint64_t kMaxJobs = 256;

const char* SetTime(const std::string& value, Duration& time) {
  double seconds = 0;
  const bool bare = absl::SimpleAtod(value, &seconds) && !absl::ascii_isalpha(value.back());
  const std::optional<Duration> parsed = ParseDuration(bare ? value + "s" : value);
  if (!parsed || *parsed == Duration::zero()) return "a time above zero, such as 30s or 5m";
  time = *parsed;
  return nullptr;
}

const char* SetTransport(const std::string& value, Arguments& arguments) {
  arguments.endpoint.shared_memory = false;
  return ReadTransport(value, arguments.endpoint) ? nullptr : kTransportChoices;
}

template <bool Arguments::*kSwitch>
const char* TurnOn(const std::string& /*value*/, Arguments& arguments) {
  arguments.*kSwitch = true;
  return nullptr;
}

const char* SetFaults(const std::string& value, Arguments& arguments) {
  // Given twice, the flag adds rules.
  std::string& faults = arguments.endpoint.faults;
  if (faults.empty()) {
    faults = value;
    return nullptr;
  }
  if (faults.starts_with('@') || value.starts_with('@')) return "a file to be the only --faults";
  faults += "\n" + value;
  return nullptr;
}

const char* SetSeed(const std::string& value, Arguments& arguments) {
  return absl::SimpleAtoi(value, &arguments.seed.emplace()) ? nullptr : "a whole number";
}

template <std::optional<uint64_t> Arguments::*kCount>
const char* SetCount(const std::string& value, Arguments& arguments) {
  uint64_t& count = (arguments.*kCount).emplace();
  return absl::SimpleAtoi(value, &count) && count > 0 ? nullptr : "a whole number from 1";
}

const char* SetTimeout(const std::string& value, Arguments& arguments) {
  return SetTime(value, arguments.run_timeout.emplace());
}

template <std::string Arguments::*kFile>
const char* SetFile(const std::string& value, Arguments& arguments) {
  arguments.*kFile = value;
  return value.empty() ? "a file name" : nullptr;
}

constexpr Flag kFaults{"faults", "SPEC", "faults to inject, such as 'loss=5% corrupt=1%', or @FILE",
                       SetFaults};
constexpr Flag kTraceDir{"trace-dir", "DIR",
                         "leave a Perfetto trace of each endpoint in this folder",
                         [](const std::string& value, Arguments& arguments) {
                           arguments.endpoint.trace_dir = value;
                           return value.empty() ? "a folder" : nullptr;
                         }};
constexpr Flag kSecretFile{"secret-file", "FILE",
                           "connect only to those who have the secret in this file",
                           SetFile<&Arguments::secret_file>};
constexpr Flag kEncrypt{"encrypt", nullptr, "encrypt all that crosses the network",
                        [](const std::string& /*value*/, Arguments& arguments) -> const char* {
                          arguments.endpoint.encrypt = true;
                          return nullptr;
                        }};
constexpr Flag kTopology{"topology", "FILE",
                         "names for switches and racks, or Slurm's topology.conf; may be repeated",
                         [](const std::string& value, Arguments& arguments) {
                           arguments.topology.push_back(value);
                           return value.empty() ? "a file name" : nullptr;
                         }};
constexpr Flag kSuspectsAsJson{"json", nullptr,
                               "print one JSON object, with the suspects likeliest first",
                               TurnOn<&Arguments::json>};
constexpr Flag kSuspectHosts{"suspect-hosts", nullptr,
                             "print only the hosts whose own interface is suspected",
                             TurnOn<&Arguments::suspect_hosts>};
constexpr Flag kHelp{"help", nullptr, "show this", TurnOn<&Arguments::help>};

}  // namespace

std::vector<Flag> ConnectionFlags() {
  return {
      {"transport", "KIND",
       "udp or libfabric[:PROVIDER] (default: udp, or shared memory within a host)", SetTransport},
      {"timeout", "TIME",
       "give up on a peer that is absent or silent this long (default 1m; or inf)",
       [](const std::string& value, Arguments& arguments) {
         return SetTime(value, arguments.endpoint.peer_timeout);
       }},
      kSecretFile,
      kEncrypt,
      kFaults,
      {"seed", "N", "the seed of those faults (default 1)", SetSeed},
      kHelp,
  };
}

std::vector<Flag> BenchFlags() {
  std::vector<Flag> flags = ConnectionFlags();
  flags.insert(
      flags.begin(),
      {{"listen", nullptr, "wait at HOST:PORT for the other side, which measures",
        TurnOn<&Arguments::listen>},
       {"seconds", "TIME", "how long each of the three measurements takes (default 2)",
        [](const std::string& value, Arguments& arguments) {
          const char* expected = SetTime(value, arguments.bench_time);
          return arguments.bench_time > std::chrono::minutes(1) ? "at most 60 seconds" : expected;
        }},
       {"json", nullptr, "print the figures as one JSON object", TurnOn<&Arguments::json>}});
  return flags;
}

std::vector<Flag> RunFlags() {
  return {
      kFaults,
      {"seed", "N", "the seed of those faults (default: a random one)", SetSeed},
      {"stats-dir", "DIR", "keep the processes' statistics in this folder",
       [](const std::string& value, Arguments& arguments) {
         arguments.endpoint.stats_dir = value;
         return value.empty() ? "a folder" : nullptr;
       }},
      kTraceDir,
      {"record", "FILE", "save how wildcard receives and probes matched",
       SetFile<&Arguments::record>},
      {"replay", "FILE", "make them match as in a file from --record or `holdfast explore`",
       SetFile<&Arguments::replay>},
      {"json", "FILE", "write the seed, what each rule did and the repairs as JSON",
       SetFile<&Arguments::json_file>},
      kSecretFile,
      kEncrypt,
      kHelp,
  };
}

std::vector<Flag> ExploreFlags() {
  return {
      {"runs", "N", "how many runs to try (default 100)", SetCount<&Arguments::runs>},
      {"save", "FILE", "where to put a failure, shrunk (default holdfast-SEED.order)",
       SetFile<&Arguments::save>},
      {"timeout", "TIME", "when a run counts as hung (default: by how long the first took)",
       SetTimeout},
      kFaults,
      {"seed", "N", "the seed of the orders and the faults (default: a random one)", SetSeed},
      kHelp,
  };
}

std::vector<Flag> EnvFlags() {
  return {
      kFaults,
      {"seed", "N", "the seed of those faults (default 1)", SetSeed},
      kSecretFile,
      kEncrypt,
      {"module", nullptr, "print a module file, and not shell commands",
       TurnOn<&Arguments::module>},
      kHelp,
  };
}

std::vector<Flag> ReportFlags() {
  return {
      kSuspectsAsJson,
      {"prometheus", nullptr, "print metrics in Prometheus's text format",
       TurnOn<&Arguments::prometheus>},
      kSuspectHosts,
      {"html", "FILE", "also write one self-contained page", SetFile<&Arguments::html>},
      {"fail-on-suspect", nullptr, "exit with 3 if anything is suspected",
       TurnOn<&Arguments::fail_on_suspect>},
      kTopology,
      {"watch", nullptr, "report every 2 seconds, until the job has closed",
       TurnOn<&Arguments::watch>},
      {"job", "N", "which of the folder's jobs, from the latest (default 1)",
       SetCount<&Arguments::job>},
      {"step", "N", "only one of that job's steps, from the first", SetCount<&Arguments::step>},
      {"history", nullptr, "weigh all jobs together, as is done for several folders",
       TurnOn<&Arguments::history>},
      kHelp,
  };
}

std::vector<Flag> CheckFlags() {
  return {
      {"hosts", "LIST", "such as node[01-32], or @FILE (default: the Slurm allocation's, by srun)",
       [](const std::string& value, Arguments& arguments) {
         arguments.hosts = value;
         return value.empty() ? "a list of hosts" : nullptr;
       }},
      {"ssh", "COMMAND", "how to reach those hosts (default: ssh -o BatchMode=yes)",
       [](const std::string& value, Arguments& arguments) {
         arguments.ssh = value;
         return value.empty() ? "a command" : nullptr;
       }},
      {"timeout", "TIME", "go on without hosts that have not started by then (default 30s)",
       SetTimeout},
      kSuspectsAsJson,
      kSuspectHosts,
      kTopology,
      {"agent", nullptr, "be one host's part; the check starts this itself",
       TurnOn<&Arguments::agent>},
      kHelp,
  };
}

std::vector<Flag> OnlyHelp() { return {kHelp}; }

std::vector<Flag> SimFlags() {
  return {
      {"seed", "N", "the first seed (default 1)", SetSeed},
      {"runs", "N", "how many seeds, counting up from it (default 1)", SetCount<&Arguments::runs>},
      {"faults", "SPEC", "faults to add to those of each scenario, or @FILE", SetFaults},
      {"jobs", "N", "how many to run at once (default: enough to fill the cores)",
       [](const std::string& value, Arguments& arguments) {
         const bool read = absl::SimpleAtoi(value, &arguments.jobs);
         return read && arguments.jobs > 0 && arguments.jobs <= kMaxJobs
                    ? nullptr
                    : "a whole number from 1 to 256";
       }},
      {"save", "FILE", "where to put a failure, shrunk (default holdfast-SEED.scenario)",
       SetFile<&Arguments::save>},
      kTraceDir,
      {"print", nullptr, "print the seed's scenario, and do not run it", TurnOn<&Arguments::print>},
      {"json", nullptr, "print the totals as one JSON object", TurnOn<&Arguments::json>},
      kHelp,
  };
}

}  // namespace holdfast::cli
