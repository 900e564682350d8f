// `holdfast explore`.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/random.h"
#include "base/text.h"
#include "cli/captured_run.h"
#include "cli/commands.h"
#include "cli/job_summary.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "diagnostics/files.h"
#include "order/search.h"
#include "order/shrink.h"

namespace holdfast::cli {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using order::Choice;
using order::Effect;

constexpr uint64_t kDefaultRuns = 100;
constexpr Duration kFirstTimeout = 10min;
constexpr Duration kLeastTimeout = 5s;
constexpr int kMostShrinkingRuns = 200;
constexpr std::streamoff kOutputShown = 2000;  // Bytes, from its end.

void Say(const std::string& line) { absl::FPrintF(stderr, "holdfast explore: %s\n", line); }

// Such that it stays text on a terminal.
std::string TailOf(const std::string& path) {
  std::ifstream file(path, std::ios::ate);
  const std::streamoff skipped = std::max<std::streamoff>(file.tellg() - kOutputShown, 0);
  file.seekg(skipped);
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (skipped > 0) text.erase(0, text.find('\n') + 1);
  std::erase_if(text,
                [](char one) { return absl::ascii_iscntrl(one) && one != '\n' && one != '\t'; });
  std::string tail;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace()))
    absl::StrAppend(&tail, "  | ", line, "\n");
  return tail;
}

struct Trial {
  order::Order order;
  RunEnd end;
  order::Journals journals;
  std::string output;
  JobSummary summary;
};

class Explorer {
 public:
  Explorer(const Arguments& arguments, const JobCommand& command)
      : arguments_(arguments), command_(command) {}

  Status Run() {
    Result<Trial> plain = Try(OrderOf(1, {}));
    if (!plain.ok()) return plain.status();
    if (!plain->summary.used() && !plain->output.empty())
      Say("the command's output ends with:\n" + plain->output);
    if (Status used = plain->summary.CheckUsed(arguments_.endpoint); !used.ok()) return used;
    if (!plain->end.hung) plain_time_ = plain->end.took;
    if (plain->end.failed()) return Report(1, *std::move(plain));
    if (Status rules = plain->summary.CheckRules(); !rules.ok()) return rules;
    if (plain->summary.partial())
      Say("some ranks did not report. Only those that share the working directory can be steered");

    order::Search search(*arguments_.seed, std::move(plain->journals));
    const uint64_t runs = arguments_.runs.value_or(kDefaultRuns);
    uint64_t reordered = 0;
    for (std::optional<ProgressBar> bar(runs); runs_ < runs; bar->Show(runs_)) {
      Result<Trial> trial = Try(OrderOf(runs_ + 1, search.Draw()));
      if (!trial.ok()) return trial.status();
      if (trial->end.failed()) {
        bar.reset();
        return Report(runs_, *std::move(trial));
      }
      if (!EffectsOf(trial->order.choices, trial->journals).empty()) ++reordered;
      search.Learn(trial->order.choices, std::move(trial->journals));
    }
    return Print(absl::StrCat(Counted(runs, "run"), " passed, ", reordered,
                              " of them with messages held back\n"));
  }

 private:
  order::Order OrderOf(uint64_t run, std::vector<Choice> choices) const {
    return {.faults = arguments_.endpoint.faults,
            .seed = *arguments_.seed + run - 1,
            .choices = std::move(choices)};
  }

  // The time that choices may hold it up does not count.
  Duration LimitOf(const order::Order& order) const {
    Duration limit = arguments_.run_timeout.value_or(plain_time_ ? kLeastTimeout + 5 * *plain_time_
                                                                 : kFirstTimeout);
    if (limit == kForever) return limit;
    for (const Choice& choice : order.choices) limit += choice.patience;
    return stretch_ * limit;
  }

  Result<Trial> Try(const order::Order& order) {
    ++runs_;
    Result<Trial> trial = TryInFolder(order);
    if (trial.ok() && trial->end.interruption != 0) {
      if (failure_) static_cast<void>(Save());
      DieOf(trial->end.interruption);
      return Status(StatusCode::kSystem, "interrupted");
    }
    return trial;
  }

  Result<Trial> TryInFolder(const order::Order& order) const {
    const BlockedSignals blocked;
    const Result<TemporaryFolder> folder = TemporaryFolder::Make();
    if (!folder.ok()) return folder.status();
    const Result<std::string> run_folder = UseFolder(folder->path() + "/run");
    if (!run_folder.ok()) return run_folder.status();
    if (Status prepared = PrepareFolder(*run_folder, order, /*searching=*/true); !prepared.ok())
      return prepared;
    Arguments arguments = arguments_;
    arguments.endpoint.faults = order.faults;
    arguments.seed = order.seed;
    const Result<Launch> launch = Launch::For(arguments, command_,
                                              {{"FI_HOLDFAST_RUN_ID", arguments.endpoint.run_id},
                                               {"FI_HOLDFAST_STATS_DIR", folder->path()},
                                               {"FI_HOLDFAST_STATS_SERVER", ""},
                                               {"FI_HOLDFAST_FAULTS", ""},
                                               {"FI_HOLDFAST_RUN_DIR", *run_folder},
                                               {"FI_HOLDFAST_ORDER_DIR", *run_folder}},
                                              /*ordered=*/true);
    if (!launch.ok()) return launch.status();

    JobSummary summary(folder->path());
    const std::string output = *run_folder + "/output";
    const Result<RunEnd> end = RunCaptured(*launch, output, LimitOf(order), blocked);
    if (!end.ok()) return end.status();
    Result<order::Journals> journals = order::ReadJournals(*run_folder);
    if (!journals.ok()) return journals.status();
    summary.Collect(arguments.endpoint.run_id);
    return Trial{order, *end, *std::move(journals), TailOf(output), std::move(summary)};
  }

  // Keeps the run if it too hangs, or too exits badly. The status itself depends on which rank the
  // launcher heard of first.
  bool FailsAgain(const order::Order& order) {
    if (!trouble_.ok() || shrinking_runs_++ >= kMostShrinkingRuns) return false;
    Result<Trial> trial = Try(order);
    trouble_ = trial.status();
    if (!trial.ok() || !trial->end.failed() || trial->end.hung != failure_->end.hung) return false;
    failure_ = *std::move(trial);
    return true;
  }

  std::vector<Effect> Effects() const {
    return EffectsOf(failure_->order.choices, failure_->journals);
  }

  void Shrink() {
    if (order::Order clean = failure_->order; !std::exchange(clean.faults, {}).empty())
      FailsAgain(clean);
    order::Shrink(Effects(), [&](const std::vector<Choice>& choices) {
      order::Order fewer = failure_->order;
      fewer.choices = choices;
      return FailsAgain(fewer) ? std::optional(Effects()) : std::nullopt;
    });
  }

  // A replay may be on a busier host, or under a debugger.
  order::Order OrderToReplay() const {
    order::Order saved{failure_->order.faults, failure_->order.seed};
    saved.records = RecordsOf(failure_->journals);
    for (const Effect& effect : Effects()) {
      saved.choices.push_back(effect.choice);
      saved.choices.back().patience *= 2;
      saved.patience += saved.choices.back().patience;
    }
    return saved;
  }

  // With twice the time, since a run that seemed to hang may only have been slow.
  bool Replays() {
    stretch_ = 2;
    const Result<Trial> replay = Try(OrderToReplay());
    return !replay.ok() || replay->end.failed();
  }

  Result<std::string> Save() const {
    std::string text = absl::StrCat("# The job ", failure_->end.InWords(), ".\n");
    for (const Effect& effect : Effects()) absl::StrAppend(&text, "# ", effect.InWords(), "\n");
    text += OrderToReplay().Format();
    if (arguments_.save.empty())
      return WriteNewFile(absl::StrCat("holdfast-", *arguments_.seed), "order", text);
    const Status written = WriteUserFile(arguments_.save, text);
    return written.ok() ? Result(arguments_.save) : written;
  }

  Status Report(uint64_t run, Trial trial) {
    failure_ = std::move(trial);
    const size_t choices = Effects().size();
    Say(absl::StrCat("run ", run, " ", failure_->end.InWords(),
                     choices > 0 ? "; shrinking its " + Counted(choices, "choice") : ""));
    const bool affordable = plain_time_ || arguments_.run_timeout;
    if (affordable) Shrink();
    const bool flaky = affordable && !Replays();
    if (!trouble_.ok()) Say("shrinking stopped: " + trouble_.message());

    const std::vector<Effect> effects = Effects();
    std::string text = absl::StrCat("The job ", failure_->end.InWords(),
                                    effects.empty() ? " with no message held back"
                                                    : " after " + Counted(effects.size(), "choice"),
                                    failure_->order.faults.empty() ? "" : ", under the faults",
                                    effects.empty() ? ".\n" : ":\n");
    for (const Effect& effect : effects) absl::StrAppend(&text, "  ", effect.InWords(), "\n");
    if (flaky)
      text +=
          "It passed when that was replayed, so the cause may be something other than the order.\n";
    if (!failure_->output.empty())
      absl::StrAppend(&text, "Its output ends with:\n", failure_->output);
    const Result<std::string> path = Save();
    if (path.ok())
      absl::StrAppend(&text, "To replay it:\n  holdfast run --replay ", ShellWord(*path), " -- ",
                      absl::StrJoin(arguments_.operands, " ",
                                    [](std::string* out, const std::string& word) {
                                      out->append(ShellWord(word));
                                    }),
                      "\n");
    if (Status printed = Print(text); !printed.ok()) return printed;
    return path.ok() ? Status(StatusCode::kSystem, "a run failed") : path.status();
  }

  const Arguments& arguments_;
  const JobCommand& command_;
  uint64_t runs_ = 0;
  int shrinking_runs_ = 0;
  int stretch_ = 1;
  std::optional<Duration> plain_time_;
  std::optional<Trial> failure_;  // The simplest so far.
  Status trouble_;
};

}  // namespace

Status Explore(const Arguments& arguments) {
  const Result<Arguments> settled = WithInheritedSettings(arguments);
  if (!settled.ok()) return settled.status();
  if (Status writable = CheckOutputs({arguments.save}, {arguments.faults_file}); !writable.ok())
    return writable;
  const Result<JobCommand> command = JobCommand::Examine(arguments.operands);
  if (!command.ok()) return command.status();
  Say(absl::StrCat("--seed ", *settled->seed));
  return Explorer(*settled, *command).Run();
}

}  // namespace holdfast::cli
