// `holdfast report`.

#include "report/report.h"

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <new>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/verdict_output.h"
#include "diagnostics/files.h"
#include "report/history.h"

namespace holdfast::cli {

namespace {

constexpr std::chrono::seconds kWatchInterval{2};

// An earlier page may lie among the statistics, and is no input.
bool IsPage(const std::string& path, const std::string& page) {
  std::string start(page.find('>') + 1, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return page.starts_with(start);
}

Status WritePage(const std::string& path, const std::string& page, const std::string& folder) {
  const Result<std::set<std::string>> inputs = report::ListFolder(folder);
  if (!inputs.ok()) return inputs.status();
  for (const std::string& input : *inputs) {
    if (IsSameFile(path, input) && !IsPage(input, page))
      return Invalid("--html would overwrite the input " + Quoted(input));
  }
  return WriteUserFile(path, page);
}

int ExitStatus(const Arguments& arguments, const report::Findings& findings) {
  return arguments.fail_on_suspect && !findings.suspects.empty() ? kSuspectFound : 0;
}

// A folder within the limits may still be more than this process is allowed.
Result<report::Folder> Read(const std::string& path) {
  try {
    return report::ReadFolder(path);
  } catch (const std::bad_alloc&) {
    return Status(StatusCode::kSystem,
                  "there is not enough memory for the files in " + Quoted(path));
  }
}

std::string NothingIn(const std::string& where, const std::vector<std::string>& problems) {
  return absl::StrCat(
      "no usable statistics in ", where,
      problems.empty() ? "; a job leaves them where FI_HOLDFAST_STATS_DIR says" : ":\n  ",
      absl::StrJoin(problems, "\n  "));
}

// Leaves only the chosen step in the chosen job.
Status Choose(const Arguments& arguments, report::Folder& folder) {
  const uint64_t job = arguments.job.value_or(1);
  if (job > folder.jobs.size())
    return Invalid(absl::StrCat("there is no job ", job, ": the folder has ",
                                Counted(folder.jobs.size(), "job")));
  if (!arguments.step) return {};
  report::Job& chosen = folder.jobs[job - 1];
  if (const size_t steps = chosen.steps().size(); *arguments.step > steps)
    return Invalid(absl::StrCat("there is no step ", *arguments.step, ": the job has ",
                                Counted(steps, "step")));
  chosen = chosen.Only(*arguments.step - 1);
  return {};
}

Status Show(const Arguments& arguments, const report::Report& report,
            const std::vector<std::string>& problems) {
  if (!arguments.html.empty()) {
    Status written = WritePage(arguments.html, AsHtml(report), arguments.operands.front());
    if (!written.ok()) return written;
  }
  for (size_t i = 0; (arguments.prometheus || arguments.suspect_hosts) && i < problems.size(); ++i)
    absl::FPrintF(stderr, "holdfast report: %s\n", problems[i]);
  if (arguments.prometheus) return Print(AsPrometheus(report));
  if (arguments.watch && !arguments.json && !arguments.suspect_hosts)
    return Print((isatty(STDOUT_FILENO) != 0 ? "\033[H\033[2J" : "\n") + AsText(report));
  return PrintFindings(arguments, report, AsJson(report));
}

Result<int> ReportOnJob(const Arguments& arguments, const report::Topology& topology) {
  const std::string& path = arguments.operands.front();
  std::error_code ignored;
  for (bool said = false;; std::this_thread::sleep_for(kWatchInterval)) {
    Result<report::Folder> folder = Read(path);
    if (!folder.ok() && (!arguments.watch || std::filesystem::exists(path, ignored)))
      return folder.status();
    if (folder.ok() && !folder->jobs.empty()) {
      if (Status chosen = Choose(arguments, *folder); !chosen.ok()) return chosen;
      const report::Report report(*folder, arguments.job.value_or(1) - 1, topology);
      if (Status shown = Show(arguments, report, folder->problems); !shown.ok()) return shown;
      if (!arguments.watch || report.job.closed()) return ExitStatus(arguments, report);
      continue;
    }
    const std::string nothing = NothingIn(
        Quoted(path), folder.ok() ? folder->problems : std::vector{folder.status().message()});
    if (!arguments.watch) return Status(StatusCode::kSystem, nothing);
    if (!std::exchange(said, true))
      absl::FPrintF(stderr, "holdfast report: waiting, with %s\n", nothing);
  }
}

Result<int> ReportOnHistory(const Arguments& arguments, const report::Topology& topology) {
  if (arguments.prometheus || arguments.watch || !arguments.html.empty() || arguments.job ||
      arguments.step)
    return Invalid(
        "--prometheus, --html, --watch, --job and --step are for one job, and not for a history");
  report::History history(topology);
  std::set<std::filesystem::path> seen;  // A folder that is named twice is no more evidence.
  for (const std::string& path : arguments.operands) {
    std::error_code error;
    if (!seen.insert(std::filesystem::canonical(path, error)).second && !error) continue;
    const Result<report::Folder> folder = Read(path);
    folder.ok() ? history.Add(*folder) : history.AddProblem(folder.status().message());
  }
  if (history.jobs() == 0)
    return Status(StatusCode::kSystem, NothingIn("those folders", history.problems()));
  const report::History::Conclusion conclusion = history.Conclude();
  if (Status printed = PrintFindings(arguments, conclusion, AsJson(conclusion)); !printed.ok())
    return printed;
  return ExitStatus(arguments, conclusion);
}

}  // namespace

Result<int> Report(const Arguments& arguments) {
  if (Status one = CheckOneForm(arguments); !one.ok()) return one;
  const Result<report::Topology> topology = ReadTopology(arguments);
  if (!topology.ok()) return topology.status();
  try {
    return arguments.history || arguments.operands.size() > 1
               ? ReportOnHistory(arguments, *topology)
               : ReportOnJob(arguments, *topology);
  } catch (const std::bad_alloc&) {
    return Status(StatusCode::kSystem, "there is not enough memory to weigh all these links");
  }
}

}  // namespace holdfast::cli
