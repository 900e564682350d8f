// `holdfast run`.

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/job_summary.h"
#include "diagnostics/files.h"
#include "runtime/setting_values.h"

namespace holdfast::cli {

namespace {

// As a shell's.
constexpr int kCannotRun = 127;
constexpr int kKilledBy = 128;

void Say(const std::string& line) { absl::FPrintF(stderr, "holdfast run: %s\n", line); }

// Flags come first. The interfaces are those of the job's hosts, and so are checked only there.
Result<Arguments> WithInheritedSettings(Arguments arguments) {
  EndpointOptions& options = arguments.endpoint;
  std::random_device device;
  if (!arguments.seed) options.fault_seed = device();
  std::set<std::string> except{"iface"};
  if (!options.faults.empty()) except.insert("faults");
  if (arguments.seed) except.insert("seed");
  if (!options.stats_dir.empty()) except.insert("stats_dir");
  if (!options.trace_dir.empty()) except.insert("trace_dir");
  if (const Status applied = ApplyEnvironment(options, except); !applied.ok())
    return Invalid(applied.message());
  arguments.seed = options.fault_seed;
  if (options.job_key.empty()) options.job_key = absl::StrFormat("%08x%08x", device(), device());
  return arguments;
}

// The working directory is the likeliest to be shared by every host.
Result<std::string> MakeFolder(const std::string& chosen) {
  if (!chosen.empty()) return UseFolder(chosen);
  std::error_code error;
  const std::filesystem::path parent = access(".", W_OK) == 0
                                           ? std::filesystem::current_path(error)
                                           : std::filesystem::temp_directory_path(error);
  std::string folder = parent / ".holdfast-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    return SystemError("cannot make a folder in " + Quoted(parent.string()), errno);
  return folder;
}

Result<int> RunIn(const std::string& folder, const Arguments& arguments) {
  const EndpointOptions& options = arguments.endpoint;
  Variables settings{{"FI_HOLDFAST_JOB_KEY", options.job_key}, {"FI_HOLDFAST_STATS_DIR", folder}};
  if (!options.trace_dir.empty()) {
    const Result<std::string> traces = UseFolder(options.trace_dir);
    if (!traces.ok()) return traces.status();
    settings["FI_HOLDFAST_TRACE_DIR"] = *traces;
  }
  const Result<Variables> variables = JobEnvironment(arguments, settings);
  if (!variables.ok()) return variables.status();
  if (!options.faults.empty())
    Say(absl::StrCat("--faults ", ShellWord(options.faults), " --seed ", *arguments.seed));

  JobSummary summary(folder);
  const Result<int> status = RunChild(arguments.operands, *variables);
  if (!status.ok()) {
    Say(status.status().message());
    return kCannotRun;
  }
  if (WIFSIGNALED(*status))
    Say(absl::StrCat("the command was ended by a signal: ", strsignal(WTERMSIG(*status))));
  const int exit_status =
      WIFSIGNALED(*status) ? kKilledBy + WTERMSIG(*status) : WEXITSTATUS(*status);

  summary.Collect(options.job_key);
  for (const std::string& line : summary.Lines()) Say(line);
  const Status used = summary.CheckUsed(!options.faults.empty());
  if (used.ok()) return exit_status;
  Say(used.message());
  return std::max(exit_status, 1);
}

}  // namespace

Result<int> RunJob(const Arguments& arguments) {
  const Result<Arguments> settled = WithInheritedSettings(arguments);
  if (!settled.ok()) return settled.status();
  const Result<std::string> folder = MakeFolder(settled->endpoint.stats_dir);
  if (!folder.ok()) return folder.status();
  Result<int> exit_status = RunIn(*folder, *settled);
  if (std::error_code ignored; settled->endpoint.stats_dir.empty())
    std::filesystem::remove_all(*folder, ignored);
  return exit_status;
}

}  // namespace holdfast::cli
