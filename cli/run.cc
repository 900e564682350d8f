// `holdfast run`.

#include <sys/wait.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/job_summary.h"
#include "cli/stats_server.h"
#include "diagnostics/files.h"
#include "order/journal.h"

namespace holdfast::cli {

namespace {

// As a shell's.
constexpr int kCannotRun = 127;
constexpr int kKilledBy = 128;

void Say(const std::string& line) { absl::FPrintF(stderr, "holdfast run: %s\n", line); }

// What is left to do once the job's folder is gone.
struct Ending {
  void Fail(const Status& why) {
    if (why.ok()) return;
    lines.push_back(why.message());
    exit_status = std::max(exit_status, 1);
  }

  std::vector<std::string> lines;
  int exit_status = 0;
  int signal = 0;         // That ended the command, if one did.
  bool departed = false;  // From the order that it was to replay.
};

class Job {
 public:
  Job(const Arguments& arguments, const JobCommand& command, const order::Order& replayed)
      : arguments_(arguments), command_(command), replayed_(replayed) {}

  // Signals are blocked for as long as the temporary folder exists, so that none leaves it behind.
  // Nothing is printed meanwhile, since printing can block for ever.
  Result<Ending> Run() const {
    const BlockedSignals blocked;
    const Result<TemporaryFolder> own = TemporaryFolder::Make();
    if (!own.ok()) return own.status();
    const Result<std::string> statistics =
        options_.stats_dir.empty() ? own->path() : UseFolder(options_.stats_dir);
    if (!statistics.ok()) return statistics.status();
    const Result<std::string> run_folder = UseFolder(own->path() + "/run");
    if (!run_folder.ok()) return run_folder.status();
    if (ordered()) {
      const Status prepared = order::PrepareFolder(*run_folder, replayed_, /*searching=*/false);
      if (!prepared.ok()) return prepared;
    }
    return RunIn(*statistics, *run_folder, blocked);
  }

 private:
  bool ordered() const { return !arguments_.record.empty() || !arguments_.replay.empty(); }

  Result<Ending> RunIn(const std::string& folder, const std::string& run_folder,
                       const BlockedSignals& blocked) const {
    Variables settings{{"FI_HOLDFAST_RUN_ID", options_.run_id},
                       {"FI_HOLDFAST_STATS_DIR", folder},
                       {"FI_HOLDFAST_RUN_DIR", options_.faults.empty() ? "" : run_folder},
                       {"FI_HOLDFAST_ORDER_DIR", ordered() ? run_folder : ""}};
    if (!options_.trace_dir.empty()) {
      const Result<std::string> traces = UseFolder(options_.trace_dir);
      if (!traces.ok()) return traces.status();
      settings["FI_HOLDFAST_TRACE_DIR"] = *traces;
    }
    // Without it, the job runs all the same, and its hosts must share the folder.
    const auto server = StatsServer::Start(folder, Inherited("FI_HOLDFAST_IFACE") == "lo");
    settings["FI_HOLDFAST_STATS_SERVER"] = server.ok() ? (*server)->address().ToString() : "";
    const Result<Launch> launch = Launch::For(arguments_, command_, settings, ordered());
    if (!launch.ok()) return launch.status();

    JobSummary summary(folder);
    const Result<int> status = RunChild(launch->words, launch->variables, blocked);
    if (!status.ok()) return WithVerdict({{status.status().message()}, kCannotRun}, summary);
    Ending ending{.exit_status = WEXITSTATUS(*status)};
    if (WIFSIGNALED(*status)) {
      ending.signal = WTERMSIG(*status);
      ending.exit_status = kKilledBy + ending.signal;
      ending.lines.push_back(
          absl::StrCat("the command was ended by a signal: ", strsignal(ending.signal)));
    }

    summary.Collect(options_.run_id);
    for (const std::string& line : summary.Lines()) ending.lines.push_back(line);
    ending.Fail(summary.CheckUsed(options_));
    ending.Fail(summary.CheckRules());
    if (ordered()) ending.Fail(ConcludeOrder(run_folder, summary, ending));
    return WithVerdict(std::move(ending), summary);
  }

  Ending WithVerdict(Ending ending, const JobSummary& summary) const {
    if (!arguments_.json_file.empty())
      ending.Fail(WriteUserFile(arguments_.json_file,
                                summary.Json(options_, ending.exit_status, ending.departed)));
    return ending;
  }

  std::optional<order::Process> FirstAbsent(const order::Journals& journals) const {
    for (const auto& [process, record] : replayed_.records) {
      if (!record.matches.empty() && !journals.contains(process)) return process;
    }
    for (const order::Choice& choice : replayed_.choices) {
      if (!journals.contains(choice.process)) return choice.process;
    }
    return std::nullopt;
  }

  Status ConcludeOrder(const std::string& run_folder, const JobSummary& summary,
                       Ending& ending) const {
    const Result<order::Journals> journals = order::ReadJournals(run_folder);
    if (!journals.ok()) return journals.status();
    ending.departed = AnyDeparted(*journals);
    if (const std::optional<order::Process> absent = FirstAbsent(*journals)) {
      ending.departed = true;
      ending.lines.push_back(
          absl::StrCat("the job departs from the record: ", Describe(*absent),
                       " is not in it, received nothing, or does not share the working directory"));
    }
    if (arguments_.record.empty()) return {};
    if (journals->empty() && !summary.used()) return {};  // An earlier record is worth more.
    const order::Order recorded{
        .faults = options_.faults, .seed = options_.fault_seed, .records = RecordsOf(*journals)};
    size_t matches = 0;
    for (const auto& [process, record] : recorded.records) {
      for (const auto& [stream, own] : record.matches) matches += own.size();
    }
    Status written = WriteUserFile(arguments_.record, recorded.Format());
    if (written.ok())
      ending.lines.push_back(absl::StrCat("recorded ", Counted(matches, "wildcard"), " in ",
                                          Quoted(arguments_.record)));
    return written;
  }

  const Arguments& arguments_;
  const EndpointOptions& options_ = arguments_.endpoint;
  const JobCommand& command_;
  const order::Order& replayed_;
};

Result<order::Order> ReadOrder(const std::string& path) {
  if (path.empty()) return order::Order();
  const Result<std::string> text = ReadFile(path, order::Order::kMaxFileSize);
  if (!text.ok()) return Invalid("--replay: " + text.status().message());
  Result<order::Order> read = order::Order::Parse(*text);
  return read.ok() ? read : Invalid(absl::StrCat(Quoted(path), ": ", read.status().message()));
}

}  // namespace

Result<int> RunJob(const Arguments& arguments) {
  const Result<order::Order> replayed = ReadOrder(arguments.replay);
  if (!replayed.ok()) return replayed.status();
  Arguments amended = arguments;
  if (!replayed->faults.empty() && amended.endpoint.faults.empty()) {
    amended.endpoint.faults = replayed->faults;
    amended.seed = amended.endpoint.fault_seed = amended.seed.value_or(replayed->seed);
  }
  const Result<Arguments> settled = WithInheritedSettings(amended);
  if (!settled.ok()) return settled.status();
  // A long job must not learn at its end that its files cannot be written.
  const Status writable = CheckOutputs({amended.record, amended.json_file},
                                       {amended.replay, amended.faults_file, amended.secret_file});
  if (!writable.ok()) return writable;
  const Result<JobCommand> command = JobCommand::Examine(amended.operands);
  if (!command.ok()) return command.status();
  if (const std::string& faults = settled->endpoint.faults; !faults.empty())
    Say(absl::StrCat("--faults ", ShellWord(faults), " --seed ", *settled->seed));
  const Result<Ending> ending = Job(*settled, *command, *replayed).Run();
  if (!ending.ok()) return ending.status();
  for (const std::string& line : ending->lines) Say(line);
  if (ending->signal != 0) DieOf(ending->signal);
  return ending->exit_status;
}

}  // namespace holdfast::cli
