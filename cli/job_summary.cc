#include "cli/job_summary.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/counter_fields.h"
#include "base/text.h"
#include "diagnostics/files.h"
#include "faults/parser.h"
#include "nlohmann/json.hpp"
#include "report/report.h"

namespace holdfast::cli {

namespace {

constexpr size_t kTrialSize = 64 << 10;  // Of a file that shows whether the disk is full.

// Less loss than this, on a busy network, is not worth a word.
constexpr uint64_t kRemarkableLosses = 20;
constexpr uint64_t kDatagramsForEachLoss = 1000;

// A rank may have several endpoints. Spawned ranks begin at 0 again.
size_t ProcessesOf(report::Job::Step step) {
  std::set<std::pair<std::string, uint32_t>> ranks;
  size_t without_rank = 0;
  for (const Statistics& endpoint : step) {
    if (endpoint.self.rank) {
      ranks.emplace(endpoint.job_id, *endpoint.self.rank);
    } else {
      ++without_rank;
    }
  }
  return ranks.size() + without_rank;
}

}  // namespace

JobSummary::JobSummary(std::string folder) : folder_(std::move(folder)) {
  if (Result<std::set<std::string>> files = report::ListFolder(folder_); files.ok())
    earlier_ = *std::move(files);
}

void JobSummary::Collect(const std::string& run_id) {
  const Result<report::Folder> folder = report::ReadFolder(folder_, {earlier_, run_id});
  remarks_ = folder.ok() ? folder->problems : std::vector{folder.status().message()};
  const Status written = CheckRoom(folder_, kTrialSize);
  writable_ = written.ok();
  if (!writable_) remarks_.push_back("statistics may be missing: " + written.message());
  for (size_t which = 0; folder.ok() && which < folder->jobs.size(); ++which) {
    const report::Job& job = folder->jobs[which];
    for (const Statistics& endpoint : job.endpoints()) Add(endpoint);
    for (const report::Job::Step step : job.steps()) processes_ += ProcessesOf(step);
    const report::Report report(*folder, which);
    for (const report::Path& path : report.network.paths)
      lost_ += path.lost + path.damaged + path.congestion +
               (path.outage ? static_cast<double>(path.receiver.missing) : 0);
    for (const report::Suspect& suspect : report.suspects)
      remarks_.push_back("suspect: " + Headline(suspect));
  }
}

void JobSummary::Add(const Statistics& statistics) {
  ++endpoints_;
  if (!statistics.closed) ++unfinished_;
  if (statistics.purpose == "windows") ++for_windows_;
  if (statistics.faults.empty()) ++without_faults_;
  if (statistics.has_secret.value_or(false)) ++with_secret_;
  if (statistics.encrypts.value_or(false)) ++encrypting_;
  hosts_.insert(statistics.self.host);
  if (statistics.self.rank) ranks_.insert(*statistics.self.rank);
  ranks_known_ = std::max(ranks_known_, statistics.ranks_known);
  AddCounters(statistics.counters, counters_);
  for (const Statistics::Rule& rule : statistics.faults) {
    const auto known =
        std::find_if(rules_.begin(), rules_.end(),
                     [&](const Statistics::Rule& other) { return other.text == rule.text; });
    Statistics::Rule& sum =
        known != rules_.end() ? *known : rules_.emplace_back(Statistics::Rule{rule.text});
    sum.fired += rule.fired;
    sum.met += rule.met;
  }
}

Status JobSummary::CheckUsed(const EndpointOptions& asked) const {
  if (endpoints_ == 0) {
    if (!writable_) return {};
    return {
        StatusCode::kSystem,
        "THE JOB DID NOT USE HOLDFAST: no process reported that it had. It ended before MPI_Init "
        "did, or its MPI library did not load the provider (see `holdfast info`), or its launcher "
        "did not pass the environment on"};
  }
  const auto not_passed = [](const char* what, size_t endpoints, const char* variable) {
    return Status(StatusCode::kSystem,
                  absl::StrCat("THE ", what, " DID NOT REACH ", Counted(endpoints, "endpoint"),
                               ": FI_HOLDFAST_", variable, " was not passed on to them"));
  };
  const bool with_faults = !asked.faults.empty();
  if (with_faults && without_faults_ > 0) return not_passed("FAULTS", without_faults_, "FAULTS");
  if (!asked.secret.empty() && with_secret_ < endpoints_)
    return not_passed("SECRET", endpoints_ - with_secret_, "SECRET_FILE");
  if (asked.encrypt && encrypting_ < endpoints_)
    return not_passed("ORDER TO ENCRYPT", endpoints_ - encrypting_, "ENCRYPT");
  // Ranks on one host may rightly keep to their MPI library's shared memory.
  const bool should_talk = hosts_.size() > 1 || (with_faults && processes_ > 1);
  if (!should_talk || for_windows_ < endpoints_) return {};
  return {
      StatusCode::kSystem,
      "THE JOB DID NOT USE HOLDFAST: Open MPI opened it for windows, and sent no message through "
      "it. Look for a setting of pml or mtl in openmpi-mca-params-override.conf"};
}

size_t JobSummary::MissingRanks() const {
  return ranks_known_ - std::min<size_t>(ranks_known_, ranks_.size());
}

// A process is saved before a fault that the program sees, so such a rule is known even of one that
// never closed.
bool JobSummary::IsStale(const Statistics::Rule& rule) const {
  const Result<FaultRules> parsed = ParseFaults(rule.text);
  if (rule.fired + rule.met > 0 || !parsed.ok() || parsed->empty()) return false;
  const FaultRule& one = parsed->front();
  const bool saved_first = (one.kill || one.pause > Duration{}) && !one.chance;
  return one.aimed() && (!partial() || (saved_first && MissingRanks() == 0));
}

Status JobSummary::CheckRules() const {
  const auto stale = std::ranges::find_if(rules_, [&](const auto& rule) { return IsStale(rule); });
  if (stale == rules_.end()) return {};
  return {StatusCode::kSystem, absl::StrCat("THE RULE ", Quoted(stale->text),
                                            " TESTED NOTHING: the job never met its conditions")};
}

std::string JobSummary::Json(const EndpointOptions& asked, int exit_status, bool departed) const {
  using Object = nlohmann::ordered_json;
  Object rules = Object::array();
  for (const Statistics::Rule& rule : rules_) {
    rules.push_back(
        {{"rule", rule.text}, {"met", rule.met}, {"fired", rule.fired}, {"stale", IsStale(rule)}});
  }
  Object injected;
  for (const auto& [name, member] : kInjectedFields) injected[name] = counters_.injected.*member;
  // The seed is text, since many readers of JSON keep only 53 bits of a number.
  const Object all{{"holdfast_run", 1},
                   {"exit_status", exit_status},
                   {"seed", absl::StrCat(asked.fault_seed)},
                   {"complete", used() && !partial()},
                   {"departed", departed},
                   {"endpoints", endpoints_},
                   {"hosts", hosts_.size()},
                   {"messages", counters_.messages_sent},
                   {"datagrams", counters_.sent},
                   {"rules", rules},
                   {"injected", injected},
                   {"repaired",
                    {{"resent", counters_.resent},
                     {"rebuilt", counters_.rebuilt},
                     {"rejected", counters_.rejected},
                     {"duplicates", counters_.duplicates}}}};
  return all.dump(2) + "\n";
}

bool JobSummary::MetTrouble() const {
  return !rules_.empty() || counters_.rejected > 0 ||
         static_cast<uint64_t>(lost_) > kRemarkableLosses + counters_.sent / kDatagramsForEachLoss;
}

std::vector<std::string> JobSummary::Lines() const {
  std::vector<std::string> lines = remarks_;
  if (endpoints_ == 0) return lines;
  lines.push_back(
      absl::StrCat(Counted(endpoints_, "endpoint"), " on ", Counted(hosts_.size(), "host"),
                   " sent ", Counted(counters_.messages_sent, "message"),
                   counters_.accesses_made > 0
                       ? " and " + Counted(counters_.accesses_made, "one-sided operation")
                       : "",
                   " in ", Counted(counters_.sent, "datagram"),
                   encrypting_ == endpoints_ ? ", with encryption" : "",
                   with_secret_ == endpoints_ ? ", under a secret" : ""));
  if (processes_ > 1 && hosts_.size() == 1 && counters_.sent == 0 && for_windows_ == 0)
    lines.back() += "; within a host, MPICH uses holdfast only if MPIR_CVAR_NOLOCAL=1 is set";
  if (unfinished_ > 0)
    lines.push_back(absl::StrCat(Counted(unfinished_, "endpoint"),
                                 " never closed, so the last seconds are missing here"));
  if (const size_t missing = MissingRanks(); missing > 0)
    lines.push_back(absl::StrCat("at least ", Counted(missing, "rank"),
                                 " did not report, and may not have used holdfast"));
  if (!rules_.empty())
    lines.push_back("injected: " + (partial() && Total(counters_.injected) == 0
                                        ? "unknown"
                                        : Describe(counters_.injected)));
  if (MetTrouble())
    lines.push_back(
        absl::StrFormat("repaired: %d resent, %d rejected as damaged, %d duplicates discarded",
                        counters_.resent, counters_.rejected, counters_.duplicates));
  for (const Statistics::Rule& rule : rules_) {
    if (rule.fired == 0 && !IsStale(rule))
      lines.push_back(absl::StrCat("the rule ", Quoted(rule.text),
                                   partial() ? " is not known to have fired" : " never fired"));
  }
  return lines;
}

}  // namespace holdfast::cli
