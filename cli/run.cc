// `holdfast run`.

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/job_summary.h"
#include "cli/slurm.h"
#include "cli/stats_server.h"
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
  if (!arguments.secret_file.empty()) except.insert("secret_file");
  if (options.encrypt) except.insert("encrypt");
  if (!options.stats_dir.empty()) except.insert("stats_dir");
  if (!options.trace_dir.empty()) except.insert("trace_dir");
  if (const Status applied = ApplyEnvironment(
          options, [&](const std::string& name) { return !except.contains(name); });
      !applied.ok())
    return Invalid(applied.message());
  arguments.seed = options.fault_seed;
  options.run_id = absl::StrFormat("%08x%08x", device(), device());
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

// What is left to do once the job's folder is gone.
struct Ending {
  std::vector<std::string> lines;
  int exit_status = 0;
  int signal = 0;  // That ended the command, if one did.
};

Result<Ending> RunIn(const std::string& folder, const Arguments& arguments,
                     const JobCommand& command, const BlockedSignals& blocked) {
  const EndpointOptions& options = arguments.endpoint;
  Variables settings{{"FI_HOLDFAST_RUN_ID", options.run_id}, {"FI_HOLDFAST_STATS_DIR", folder}};
  if (!options.trace_dir.empty()) {
    const Result<std::string> traces = UseFolder(options.trace_dir);
    if (!traces.ok()) return traces.status();
    settings["FI_HOLDFAST_TRACE_DIR"] = *traces;
  }
  // Without it, the job runs all the same, and its hosts must share the folder.
  const auto server = StatsServer::Start(folder, Inherited("FI_HOLDFAST_IFACE") == "lo");
  settings["FI_HOLDFAST_STATS_SERVER"] = server.ok() ? (*server)->address().ToString() : "";
  const Result<Variables> variables = JobEnvironment(arguments, command, settings);
  if (!variables.ok()) return variables.status();
  // Open MPI refuses these beside the lists of what to include, even if they are empty.
  for (const char* part : {"mtl", "btl", "opal_common"})
    unsetenv(absl::StrCat("OMPI_MCA_", part, "_ofi_provider_exclude").c_str());
  std::vector<std::string> words = arguments.operands;
  ExportThroughSlurm(*variables, words);

  JobSummary summary(folder);
  const Result<int> status = RunChild(words, *variables, blocked);
  if (!status.ok()) return Ending{{status.status().message()}, kCannotRun};
  Ending ending{.exit_status = WEXITSTATUS(*status)};
  if (WIFSIGNALED(*status)) {
    ending.signal = WTERMSIG(*status);
    ending.exit_status = kKilledBy + ending.signal;
    ending.lines.push_back(
        absl::StrCat("the command was ended by a signal: ", strsignal(ending.signal)));
  }

  summary.Collect(options.run_id);
  for (const std::string& line : summary.Lines()) ending.lines.push_back(line);
  if (const Status used = summary.CheckUsed(options); !used.ok()) {
    ending.lines.push_back(used.message());
    ending.exit_status = std::max(ending.exit_status, 1);
  }
  return ending;
}

// Signals are blocked for as long as the temporary folder exists, so that none leaves it behind.
// Nothing is printed meanwhile, since printing can block for ever.
Result<Ending> RunInFolder(const Arguments& arguments, const JobCommand& command) {
  const BlockedSignals blocked;
  const Result<std::string> folder = MakeFolder(arguments.endpoint.stats_dir);
  if (!folder.ok()) return folder.status();
  Result<Ending> ending = RunIn(*folder, arguments, command, blocked);
  if (std::error_code ignored; arguments.endpoint.stats_dir.empty())
    std::filesystem::remove_all(*folder, ignored);
  return ending;
}

}  // namespace

Result<int> RunJob(const Arguments& arguments) {
  const Result<Arguments> settled = WithInheritedSettings(arguments);
  if (!settled.ok()) return settled.status();
  const Result<JobCommand> command = JobCommand::Examine(arguments.operands);
  if (!command.ok()) return command.status();
  if (const std::string& faults = settled->endpoint.faults; !faults.empty())
    Say(absl::StrCat("--faults ", ShellWord(faults), " --seed ", *settled->seed));
  const Result<Ending> ending = RunInFolder(*settled, *command);
  if (!ending.ok()) return ending.status();
  for (const std::string& line : ending->lines) Say(line);
  if (ending->signal != 0) DieOf(ending->signal);
  return ending->exit_status;
}

}  // namespace holdfast::cli
