#include "cli/environment.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/slurm.h"
#include "holdfast/settings.h"
#include "process/open_mpi_settings.h"
#include "runtime/setting_values.h"

namespace holdfast::cli {

namespace {

bool IsPlain(char letter) {
  return absl::ascii_isalnum(letter) ||
         std::string_view("_-+=/.,:%@").find(letter) != std::string_view::npos;
}

// Open MPI 4 loses a variable that is only named here if its value has an =. It also puts the list
// on a remote shell's command line, so only plain values can be spelled out.
std::string OpenMpiList(const Variables& variables) {
  std::vector<std::string> names{"FI_PROVIDER", "FI_PROVIDER_PATH", "SHMEM_OFI_PROVIDER"};
  for (const Setting& setting : Settings()) names.push_back(VariableOf(setting));
  std::vector<std::string> entries;
  for (const std::string& name : names) {
    const std::string value =
        variables.contains(name) ? variables.at(name) : Inherited(name.c_str());
    const bool spelled_out = value.find('=') != std::string::npos && ShellWord(value) == value;
    if (!value.empty()) entries.push_back(spelled_out ? absl::StrCat(name, "=", value) : name);
  }
  return absl::StrJoin(entries, ";");
}

// Puts windows on holdfast's one-sided operations, which are served whatever the target's program
// is doing. All are set, because a site's file or an inherited value may choose another path.
Variables OpenMpiWindows() {
  return {
      // The two that have a network of their own.
      {"OMPI_MCA_osc", "^portals4,ucx"},
      // Below osc/sm, which shares memory within a host. Above version 4's osc/pt2pt, which refuses
      // MPI_THREAD_MULTIPLE and serves no window while its rank blocks in a send.
      {"OMPI_MCA_osc_rdma_priority", "20"},
      {"OMPI_MCA_osc_rdma_btls", "ofi"},
      // All but self and ofi. To name those two would fail MPI_Init where btl/ofi was not built.
      {"OMPI_MCA_btl", "^openib,portals4,sm,smcuda,tcp,uct,ugni,usnic,vader"},
      {"OMPI_MCA_btl_ofi_mode", "0"},  // One-sided.
      // Accumulate by get and put. With atomics, 4.1 aborts on all but MPI_SUM and MPI_REPLACE, and
      // 4.1.4 returns wrong values from a long MPI_Get_accumulate.
      {"OMPI_MCA_osc_rdma_network_max_amo", "0"},
      // Version 4 names a window's shared file after its communicator's number, which the parts of
      // a split communicator have in common. System V's segments have no names.
      {"OMPI_MCA_shmem_sysv_priority", "60"},
  };
}

std::vector<std::string> InheritedProviderFolders() {
  return absl::StrSplit(Inherited("FI_PROVIDER_PATH"), ':', absl::SkipEmpty());
}

// Empty if the job can do without. It hides every provider that it does not name.
std::string ProviderFilter(const JobCommand& command) {
  if (command.may_be_mpich) return "holdfast";
  std::string own = Inherited("FI_PROVIDER");
  if (Admits(own, "holdfast")) return own;
  if (!own.starts_with('^')) return "holdfast," + own;
  std::vector<std::string> hidden = absl::StrSplit(own.substr(1), ',');
  std::erase(hidden, "holdfast");
  return "^" + (hidden.empty() ? "nothing" : absl::StrJoin(hidden, ","));
}

std::string TclWord(const std::string& text) {
  std::string word;
  for (const char letter : text) {
    if (absl::ascii_isascii(letter) && !IsPlain(letter)) word += '\\';
    word += letter == '\n' ? 'n' : letter;
  }
  return word;
}

}  // namespace

std::string Inherited(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

std::string ShellWord(const std::string& text) {
  if (!text.empty() && std::all_of(text.begin(), text.end(), IsPlain)) return text;
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

Result<std::string> FindProvider() {
  std::error_code ignored;
  const std::filesystem::path prefix =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  std::vector<std::string> folders{prefix / "lib/libfabric", prefix / "provider"};
  const std::vector<std::string> given = InheritedProviderFolders();
  folders.insert(folders.end(), given.begin(), given.end());
  for (const std::filesystem::path folder : folders) {
    if (exists(folder / kProviderFile, ignored)) return absolute(folder, ignored).string();
  }
  return Status(StatusCode::kSystem,
                absl::StrCat("cannot find ", kProviderFile, " in ", Quoted(folders.front()),
                             " or in FI_PROVIDER_PATH"));
}

std::string ProviderPath(const std::string& folder) {
  std::string path = folder;
  for (const std::filesystem::path other : InheritedProviderFolders()) {
    if (std::error_code ignored; !exists(other / kProviderFile, ignored))
      absl::StrAppend(&path, ":", other.string());
  }
  return path;
}

Result<Variables> JobEnvironment(const Arguments& arguments, const JobCommand& command,
                                 Variables settings) {
  const Result<std::string> provider = FindProvider();
  if (!provider.ok()) return provider.status();
  Variables variables = std::move(settings);
  if (const std::string filter = ProviderFilter(command); !filter.empty())
    variables["FI_PROVIDER"] = filter;
  variables["SHMEM_OFI_PROVIDER"] = "holdfast";
  variables["FI_PROVIDER_PATH"] = ProviderPath(*provider);
  if (arguments.endpoint.encrypt) variables["FI_HOLDFAST_ENCRYPT"] = "yes";
  if (const std::string& path = arguments.secret_file; !path.empty()) {
    // Each process reads it for itself, in whatever folder it starts. A pipe would serve only one.
    std::error_code error;
    const std::string absolute = std::filesystem::absolute(path, error);
    const bool is_descriptor = absolute.starts_with("/dev/fd/") || absolute == "/dev/stdin" ||
                               absolute.starts_with("/proc/");
    if (is_descriptor || !std::filesystem::is_regular_file(path, error))
      return Invalid(
          "--secret-file: every process must be able to read it, so it must be a plain file");
    variables["FI_HOLDFAST_SECRET_FILE"] = absolute;
  }
  if (arguments.seed) variables["FI_HOLDFAST_SEED"] = absl::StrCat(*arguments.seed);
  if (!arguments.endpoint.faults.empty()) {
    variables["FI_HOLDFAST_FAULTS"] =
        absl::StrReplaceAll(arguments.endpoint.faults, {{"=", " "}});  // See OpenMpiList().
  }

  // MPICH and Slurm pass the whole environment to other hosts, and Open MPI what it is told to.
  // Version 4 refuses its documented list, mca_base_env_list, beside any -x on the command line.
  // This is the one that it fills from -x lines in a tuning file.
  const std::string own_list = Inherited("OMPI_MCA_mca_base_env_list");
  const std::string list = OpenMpiList(variables);
  variables[own_list.empty() ? "OMPI_MCA_mca_base_env_list_internal"
                             : "OMPI_MCA_mca_base_env_list"] =
      own_list.empty() ? list : own_list + ";" + list;
  variables["PMIX_MCA_pmdl_ompi_include_envars"] =
      "OMPI_*,OPAL_*,FI_PROVIDER*,FI_HOLDFAST_*,SHMEM_OFI_*";  // Open MPI 5.

  variables["OMPI_MCA_pml"] = "cm";
  variables["OMPI_MCA_mtl"] = "ofi";
  // They are meant to be one setting, but version 4.1's btl/ofi does not see the first.
  for (const char* part : {"mtl", "btl", "opal_common"})
    variables[absl::StrCat("OMPI_MCA_", part, "_ofi_provider_include")] = "holdfast";
  // These two would take collectives over a network of their own.
  variables["OMPI_MCA_coll_hcoll_enable"] = "0";
  variables["OMPI_MCA_coll_ucc_enable"] = "0";
  // Its OpenSHMEM has no other way, and so fails as it starts.
  variables["OMPI_MCA_spml"] = "^ucx";
  variables.merge(OpenMpiWindows());
  if (command.survives_deaths) {
    // Only this layer can revoke a communicator. It matches messages itself, and sends them by
    // btl/ofi.
    variables["OMPI_MCA_pml"] = "ob1";
    variables["OMPI_MCA_btl"] = "self,ofi";
    variables["OMPI_MCA_btl_ofi_mode"] = "2";
    // It crashes the survivors if a rank dies while it makes its own communicators.
    variables["OMPI_MCA_coll_han_priority"] = "0";
  }
  variables["MPIR_CVAR_CH4_NETMOD"] = "ofi";
  if (!arguments.endpoint.faults.empty()) variables["MPIR_CVAR_NOLOCAL"] = "1";
  // A module outlives the job that it was made in.
  if (!arguments.module) ExportThroughSlurm(variables);
  return variables;
}

Status Env(const Arguments& arguments) {
  const Result<Variables> variables = JobEnvironment(arguments, {}, {});
  if (!variables.ok()) return variables.status();
  std::string text = arguments.module ? "#%Module\n" : "";
  for (const auto& [name, value] : *variables) {
    text += arguments.module ? absl::StrCat("setenv ", name, " ", TclWord(value), "\n")
                             : absl::StrCat("export ", name, "=", ShellWord(value), "\n");
  }
  return Print(text);
}

}  // namespace holdfast::cli
