#include "cli/job.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "cli/slurm.h"
#include "diagnostics/files.h"
#include "runtime/setting_values.h"

namespace holdfast::cli {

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

Status CheckOutputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs) {
  for (const std::string& path : outputs) {
    if (path.empty()) continue;
    std::error_code ignored;
    const std::filesystem::path whole = std::filesystem::absolute(path, ignored).lexically_normal();
    for (const std::string& other : inputs) {
      if (IsSameFile(path, other) ||
          (!exists(whole, ignored) &&
           whole == std::filesystem::absolute(other, ignored).lexically_normal()))
        return Invalid(Quoted(path) + " is named twice, and would be overwritten");
    }
    inputs.push_back(path);
    const bool is_folder = is_directory(whole, ignored);
    if (is_folder ||
        access((exists(whole, ignored) ? whole : whole.parent_path()).c_str(), W_OK) != 0)
      return Invalid(
          SystemError("cannot write " + Quoted(path), is_folder ? EISDIR : errno).message());
  }
  return {};
}

Result<TemporaryFolder> TemporaryFolder::Make() {
  std::error_code error;
  const std::filesystem::path parent = access(".", W_OK) == 0
                                           ? std::filesystem::current_path(error)
                                           : std::filesystem::temp_directory_path(error);
  std::string folder = parent / ".holdfast-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    return SystemError("cannot make a folder in " + Quoted(parent.string()), errno);
  return TemporaryFolder(folder);
}

TemporaryFolder::~TemporaryFolder() {
  if (std::error_code ignored; !path_.empty()) std::filesystem::remove_all(path_, ignored);
}

Result<Launch> Launch::For(const Arguments& arguments, const JobCommand& command,
                           Variables settings, bool ordered) {
  if (ordered && command.survives_deaths)
    return Invalid(
        "with fault tolerance on, Open MPI matches messages itself, so their order can be neither "
        "recorded nor steered. Run the job without --with-ft");
  if (ordered) settings["MPIR_CVAR_NOLOCAL"] = "1";
  Result<Variables> variables = JobEnvironment(arguments, command, std::move(settings));
  if (!variables.ok()) return variables.status();
  // Open MPI refuses these beside the lists of what to include, even if they are empty.
  for (const char* part : {"mtl", "btl", "opal_common"})
    unsetenv(absl::StrCat("OMPI_MCA_", part, "_ofi_provider_exclude").c_str());
  Launch launch{arguments.operands, *std::move(variables)};
  ExportThroughSlurm(launch.variables, launch.words);
  return launch;
}

}  // namespace holdfast::cli
