// `holdfast check`.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/deadline.h"
#include "base/text.h"
#include "check/judge.h"
#include "cli/agents.h"
#include "cli/check_agent.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/verdict_output.h"
#include "diagnostics/files.h"
#include "report/host_list.h"
#include "report/words.h"

namespace holdfast::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Json = nlohmann::json;

constexpr size_t kMaxHostFile = 4 << 20;
constexpr Duration kUsualTimeToStart = std::chrono::seconds(30);
constexpr Duration kTimeToSend = std::chrono::seconds(15);
constexpr Duration kTimeToAnswer = std::chrono::seconds(10);
constexpr size_t kMaxStrayLines = 20;  // That are shown.

Result<std::vector<std::string>> ReadHosts(const std::string& given) {
  const Result<std::string> text =
      given.starts_with('@') ? ReadFile(given.substr(1), kMaxHostFile) : given;
  if (!text.ok()) return Invalid(text.status().message());
  // A host file of mpirun's has comments, and words such as slots=4.
  std::string list;
  for (const Statement& words : SplitStatements(*text)) {
    for (size_t at = 0; at < words.size() && !words[at].before_equals; ++at)
      absl::StrAppend(&list, words[at].text, ",");
  }
  Result<std::vector<std::string>> hosts = report::ExpandHosts(list);
  if (!hosts.ok()) return hosts;
  for (const std::string& host : *hosts) {
    if (host.starts_with('-')) return Invalid(Quoted(host) + " is not the name of a host");
  }
  return hosts;
}

class Coordinator {
 public:
  Status StartOverSsh(const std::string& shell, std::vector<std::string> hosts) {
    std::string command = "exec env";
    for (const char* variable : {"FI_HOLDFAST_IFACE", "FI_HOLDFAST_PORT_RANGE"})
      absl::StrAppend(&command, " ", variable, "=", ShellWord(Inherited(variable)));
    absl::StrAppend(&command, " ", ShellWord(tool_), " check --agent");
    expected_ = std::move(hosts);
    over_ssh_ = true;
    for (const std::string& host : expected_) {
      if (Status started = commands_.Start(
              {"sh", "-c", absl::StrCat("exec ", shell, R"( "$@")"), "sh", host, command});
          !started.ok())
        return started;
    }
    return {};
  }

  // The job's own numbers of tasks and processors must not apply.
  Status StartOverSlurm(std::vector<std::string> hosts) {
    expected_ = std::move(hosts);
    const std::string count = absl::StrCat(expected_.size());
    return commands_.Start({"srun", "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1",
                            "--overlap", "--mpi=none", "--export=ALL", "--input=all",
                            "--kill-on-bad-exit=0", "--wait=0", tool_, "check", "--agent"});
  }

  Result<report::Findings> Run(Duration time_to_start, const report::Topology& topology) {
    Await(time_to_start, State::kReady);
    for (auto& [id, agent] : agents_) agent.planned = agent.state == State::kReady;
    std::vector<check::Port> ports;
    std::vector<std::pair<std::string, size_t>>
        owners;  // Of each port: its agent, and its place there.
    for (const Agent* agent : InOrder()) {
      for (size_t place = 0; agent->planned && place < agent->ports.size(); ++place) {
        ports.push_back(agent->ports[place]);
        owners.emplace_back(agent->id, place);
      }
    }
    const check::Plan plan(std::move(ports));
    pairs_ = plan.pairs.size();
    for (size_t pair = 0; pair < pairs_; ++pair) {
      for (const bool sending : {true, false}) {
        const auto& [id, place] = owners[sending ? plan.pairs[pair].from : plan.pairs[pair].to];
        check::Flow flow = plan.FlowOf(pair, sending);
        flow.port = place;
        commands_.Send(agents_.at(id).command, Json{{"agent", id}, {"flow", flow}}.dump());
      }
    }
    const auto tell_all = [&](const Json& line) {
      for (size_t command = 0; command < (over_ssh_ ? expected_.size() : 1); ++command)
        commands_.Send(command, line.dump());
    };
    if (pairs_ > 0) {
      tell_all({{"go", std::random_device()()}});
      Await(kTimeToSend, State::kSent);
      for (auto& [id, agent] : agents_)
        agent.planned = agent.planned && agent.state >= State::kSent;
      tell_all({{"stop", true}});
      Await(kTimeToAnswer, State::kDone);
    }
    // What a host that died or stalled did not send was not lost.
    std::vector<check::Measurement> measurements;
    for (const auto& [flow, one] : measurements_) {
      if (agents_.at(owners[plan.pairs[flow].from].first).planned &&
          agents_.at(owners[plan.pairs[flow].to].first).planned)
        measurements.push_back(one);
    }
    std::vector<std::string> cut_off;
    for (const Agent* agent : InOrder()) {
      if (agent->planned && agent->ports.empty()) cut_off.push_back(agent->host);
    }

    report::Findings findings = check::Judge(plan, cut_off, measurements, topology);
    const std::vector<std::string> absent = Absent(pairs_ > 0 ? State::kDone : State::kReady);
    findings.sections.insert(findings.sections.begin(), {"unchecked", "Not checked", absent});
    if (pairs_ == 0)
      return Status(
          StatusCode::kSystem,
          absl::StrCat("no two hosts that answered share a network, so nothing was checked",
                       absent.empty() ? "; `holdfast info` shows each one's interfaces"
                                      : ". " + absent.front()));
    if (!absent.empty() && findings.suspects.empty())
      findings.verdict = absl::StrCat("No link is suspected, but ", Counted(absent.size(), "host"),
                                      " could not be checked.");
    return findings;
  }

 private:
  enum class State : uint8_t { kStarting, kReady, kSent, kDone, kFailed };
  struct Agent {
    std::string id;
    size_t command = 0;
    State state = State::kStarting;
    bool planned = false;  // It has kept up so far.
    std::string host;
    std::string error;
    std::vector<check::Port> ports;
  };

  // Over ssh, hosts keep the names that they were given, by which the user knows them.
  void Hear(size_t command, const Json& line) {
    const std::string id = line.at("agent");
    if (!agents_.contains(id) && agents_.size() == expected_.size()) return;
    Agent& agent = agents_.try_emplace(id, Agent{id, command}).first->second;
    const auto name = [&](const std::string& own) { return over_ssh_ ? expected_[command] : own; };
    if (line.contains("port")) {
      if (agent.ports.size() == Address::kMaxLocators) return;
      check::Port& port = agent.ports.emplace_back(line.at("port"));
      port.host = name(port.host);
    } else if (line.contains("ready")) {
      agent.host = name(line.at("ready"));
      const bool whole = line.at("ports") == agent.ports.size();
      agent.state = whole ? State::kReady : State::kFailed;
      if (!whole) agent.error = "other output got in the way of its answer";
    } else if (line.contains("sent")) {
      agent.state = State::kSent;
    } else if (line.contains("error")) {
      agent.host = name(line.at("host"));
      agent.error = line.at("error");
      agent.state = State::kFailed;
    } else if (line.contains("done")) {
      agent.state = State::kDone;
    } else if (const check::Measurement one = line.at("measurement"); one.flow < pairs_) {
      measurements_.emplace(one.flow, one);
    }
  }

  void Await(Duration patience, State state) {
    // Those that never started are not waited for a second time.
    const auto settled = [&] {
      std::vector<bool> heard(expected_.size());
      for (const auto& [id, agent] : agents_) {
        const bool awaited = state == State::kReady ? agent.state == State::kStarting
                                                    : agent.planned && agent.state < state;
        if (awaited && !commands_.ended(agent.command)) return false;
        heard[agent.command] = true;
      }
      if (state != State::kReady) return true;
      for (size_t command = 0; over_ssh_ && command < heard.size(); ++command) {
        if (!heard[command] && !commands_.ended(command)) return false;
      }
      return over_ssh_ || agents_.size() >= expected_.size();
    };
    commands_.Exchange(
        After(Clock::now(), patience), settled, [this](size_t command, const std::string& line) {
          try {
            Hear(command, Json::parse(line));
          } catch (const Json::exception&) {
            // Such as what a login script prints.
            if (!line.empty() && ++stray_lines_ <= kMaxStrayLines)
              absl::FPrintF(stderr, "holdfast check: %s said %s\n",
                            over_ssh_ ? report::Printable(expected_[command]) : "a host",
                            Excerpt(line));
          }
        });
  }

  // So that node9 comes before node10, and neighbours in the list are mostly so in the room.
  std::vector<const Agent*> InOrder() const {
    std::vector<const Agent*> all;
    for (const auto& [id, agent] : agents_) all.push_back(&agent);
    std::ranges::sort(all, {},
                      [](const Agent* one) { return std::pair(one->host.size(), one->host); });
    return all;
  }

  std::vector<std::string> Absent(State wanted) const {
    std::vector<std::string> lines;
    std::set<std::string> heard;
    for (const Agent* agent : InOrder()) {
      if (agent->state == State::kStarting) continue;
      heard.insert({agent->host, agent->host.substr(0, agent->host.find('.'))});
      const std::string host = report::Printable(agent->host);
      if (agent->state == State::kFailed) {
        lines.push_back(absl::StrCat(host, ": ", report::Printable(agent->error), "."));
      } else if (agent->ports.empty()) {
        lines.push_back(host + " has no interface that leads to other hosts.");
      } else if (!agent->planned || agent->state < wanted) {
        lines.push_back(host + " did not finish in time.");
      }
    }
    // Slurm's names for nodes need not be their own.
    for (size_t index = 0; agents_.size() < expected_.size() && index < expected_.size(); ++index) {
      if (!heard.contains(expected_[index]))
        lines.push_back(report::Printable(expected_[index]) + " did not start the check.");
    }
    return lines;
  }

  const std::string tool_ = std::filesystem::read_symlink("/proc/self/exe");
  Agents commands_;
  std::vector<std::string> expected_;
  bool over_ssh_ = false;
  std::map<std::string, Agent> agents_;
  size_t pairs_ = 0;
  std::map<uint32_t, check::Measurement> measurements_;  // By flow.
  size_t stray_lines_ = 0;
};

}  // namespace

Result<int> CheckLinks(const Arguments& arguments) {
  if (arguments.agent) {
    const Status served = ServeCheck();
    return served.ok() ? Result(0) : served;
  }
  if (Status one = CheckOneForm(arguments); !one.ok()) return one;
  const Result<report::Topology> topology = ReadTopology(arguments);
  if (!topology.ok()) return topology.status();
  const std::string allocation = Inherited("SLURM_JOB_NODELIST");
  const bool over_ssh = !arguments.hosts.empty();
  if (!over_ssh && allocation.empty())
    return Invalid("name the hosts with --hosts, or run this in a Slurm allocation");
  Result<std::vector<std::string>> hosts = ReadHosts(over_ssh ? arguments.hosts : allocation);
  if (!hosts.ok())
    return Invalid(absl::StrCat(over_ssh ? "--hosts: " : "", hosts.status().message()));

  if (hosts->size() < 2) {
    // A prolog runs for jobs of one node too. A list that was typed is meant to be checked.
    if (over_ssh)
      return Invalid(absl::StrCat("--hosts: a link has two ends, and the list has ",
                                  hosts->empty() ? "no host" : "only one host"));
    const report::Findings nothing{"One host has no links to check.", "No link is suspected."};
    const Status printed = PrintFindings(arguments, nothing, AsJson(nothing));
    return printed.ok() ? Result(0) : printed;
  }

  Coordinator coordinator;
  const Status started = over_ssh ? coordinator.StartOverSsh(arguments.ssh, *std::move(hosts))
                                  : coordinator.StartOverSlurm(*std::move(hosts));
  if (!started.ok()) return started;
  const Result<report::Findings> findings =
      coordinator.Run(arguments.run_timeout.value_or(kUsualTimeToStart), *topology);
  if (!findings.ok()) return findings.status();
  if (Status printed = PrintFindings(arguments, *findings, AsJson(*findings)); !printed.ok())
    return printed;
  const std::vector<std::string>& unchecked = findings->sections.front().lines;
  for (size_t i = 0; arguments.suspect_hosts && i < unchecked.size(); ++i)
    absl::FPrintF(stderr, "holdfast check: %s\n", unchecked[i]);
  return !findings->suspects.empty() ? kSuspectFound : unchecked.empty() ? 0 : 1;
}

}  // namespace holdfast::cli
