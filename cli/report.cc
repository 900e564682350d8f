// `holdfast report`.

#include "report/report.h"

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "diagnostics/files.h"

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

Status Show(const Arguments& arguments, const report::Folder& folder) {
  if (arguments.job > folder.jobs.size())
    return Invalid(absl::StrCat("there is no job ", arguments.job, ": the folder has ",
                                Counted(folder.jobs.size(), "job")));
  const report::Report report(folder, arguments.job - 1);
  if (!arguments.html.empty()) {
    Status written = WritePage(arguments.html, AsHtml(report), arguments.operands.front());
    if (!written.ok()) return written;
  }
  if (arguments.json) return Print(AsJson(report));
  if (arguments.prometheus) {
    for (const std::string& problem : folder.problems)
      absl::FPrintF(stderr, "holdfast report: %s\n", problem);
    return Print(AsPrometheus(report));
  }
  const char* clear = !arguments.watch ? "" : isatty(STDOUT_FILENO) != 0 ? "\033[H\033[2J" : "\n";
  return Print(clear + AsText(report));
}

}  // namespace

Status Report(const Arguments& arguments) {
  if (arguments.json && arguments.prometheus)
    return Invalid("--json and --prometheus both go to standard output: choose one");
  const std::string& path = arguments.operands.front();
  std::error_code ignored;
  for (bool said = false;; std::this_thread::sleep_for(kWatchInterval)) {
    const Result<report::Folder> folder = report::ReadFolder(path);
    if (!folder.ok() && (!arguments.watch || std::filesystem::exists(path, ignored)))
      return folder.status();
    if (folder.ok() && !folder->jobs.empty()) {
      Status shown = Show(arguments, *folder);
      if (!shown.ok() || !arguments.watch || folder->jobs[arguments.job - 1].closed()) return shown;
      continue;
    }
    const std::vector<std::string> problems =
        folder.ok() ? folder->problems : std::vector{folder.status().message()};
    const std::string nothing = absl::StrCat(
        "no usable statistics in ", Quoted(path),
        problems.empty() ? "; a job leaves them where FI_HOLDFAST_STATS_DIR says" : ":\n  ",
        absl::StrJoin(problems, "\n  "));
    if (!arguments.watch) return {StatusCode::kSystem, nothing};
    if (!std::exchange(said, true))
      absl::FPrintF(stderr, "holdfast report: waiting, with %s\n", nothing);
  }
}

}  // namespace holdfast::cli
