#include "cli/job_command.h"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <set>
#include <span>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "cli/environment.h"
#include "cli/mpi_library.h"
#include "diagnostics/files.h"

namespace holdfast::cli {
namespace {

using Path = std::filesystem::path;
using Words = std::vector<std::string>;

constexpr size_t kLargestScript = 64 << 10;
constexpr size_t kMostPrograms = 32;

bool IsAnyOf(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, word) > 0;
}

// What some programs are linked with.
struct Programs {
  explicit Programs(const Words& words);

  bool open_mpi = false;
  bool open_mpi_shmem = false;
  bool other_libfabric_user = false;
  bool unknown_launcher = false;
  Path mpich_bin;  // If one is linked with MPICH.
  Path hydra_bin;
};

Programs::Programs(const Words& words) {
  std::set<Path> seen;
  for (const std::string& word : words) {
    const std::string name = Path(word).filename();
    std::error_code ignored;
    const Path file = canonical(FindProgram(word), ignored);
    if (!file.empty() && (seen.size() == kMostPrograms || !seen.insert(file).second)) continue;
    const std::string linked = file.empty() ? "" : OutputOf("ldd " + ShellWord(file));
    const auto links = [&](const char* library) { return absl::StrContains(linked, library); };
    const Path mpich = LinkedLibrary(linked, links("libmpich.so") ? "libmpich.so" : "libmpi.so.12");
    if (!mpich.empty()) {
      mpich_bin = mpich.parent_path() / "../bin";
    } else if (absl::StrContains(file.filename().string(), "hydra")) {
      hydra_bin = file.parent_path();
    } else if (links("libopen-pal.so") || links("libprrte.so")) {
      open_mpi = true;
      open_mpi_shmem =
          open_mpi_shmem || links("liboshmem.so") || IsAnyOf(name, {"oshrun", "shmemrun"});
    } else if (links("libfabric.so")) {
      other_libfabric_user = true;
    } else if (name.starts_with("mpirun") || name.starts_with("mpiexec")) {
      unknown_launcher = true;
    }
  }
}

// Those of `sh -c TEXT`, and of scripts.
Words WordsWithin(const Words& words) {
  Words all;
  for (const std::string& word : words) {
    const Path program = FindProgram(word);
    const std::string file = program.empty() ? word : program.string();
    std::error_code ignored;
    const Result<std::string> read =
        std::filesystem::is_regular_file(file, ignored) ? ReadFile(file, kLargestScript) : word;
    if (!read.ok() || absl::StrContains(*read, '\0')) continue;
    const Words parts =
        absl::StrSplit(*read, absl::ByAnyChar(" \t\r\n;&|()\"'"), absl::SkipEmpty());
    all.insert(all.end(), parts.begin(), parts.end());
  }
  return all;
}

// Whether one of Open MPI's lists of components, such as "self,tcp" or "^ucx", leaves this one out.
bool LeavesOut(const std::string& list, std::string_view component) {
  const bool negated = list.starts_with('^');
  const Words items = absl::StrSplit(list.substr(negated ? 1 : 0), ',');
  return (std::ranges::count(items, component) > 0) == negated;
}

// What such a setting would take round holdfast; or null.
const char* TakenRoundBy(const std::string& name, const std::string& value) {
  const auto admits_any = [&](std::initializer_list<std::string_view> components) {
    return !std::ranges::all_of(components, [&](auto one) { return LeavesOut(value, one); });
  };
  if ((name == "pml" && LeavesOut(value, "cm")) || (name == "mtl" && LeavesOut(value, "ofi")) ||
      (name.ends_with("ofi_provider_include") && LeavesOut(value, "holdfast")))
    return "messages";
  if ((name == "osc" && !value.starts_with('^') && admits_any({"ucx", "portals4"})) ||
      (name == "btl" && LeavesOut(value, "ofi") && admits_any({"tcp", "openib", "uct", "usnic"})))
    return "windows";
  const bool enables = IsAnyOf(name, {"coll_hcoll_enable", "coll_ucc_enable"}) &&
                       !IsAnyOf(value, {"0", "false", "no"});
  return enables ? "collectives" : nullptr;
}

Status CheckFlags(std::span<const std::string> words) {
  for (; !words.empty(); words = words.subspan(1)) {
    if (Path(words[0]).filename() == "sbatch" && std::ranges::none_of(words, [](const auto& word) {
          return IsAnyOf(word, {"--wait", "-W"});
        }))
      return Invalid(
          "sbatch only queues a job, which would outlive this command. Put `holdfast run` inside "
          "the batch script, before srun or mpirun");
    if (words.size() < 3 || !IsAnyOf(words[0], {"--mca", "-mca", "--gmca", "-gmca", "--omca"}))
      continue;
    if (const char* what = TakenRoundBy(words[1], words[2]))
      return Invalid(absl::StrCat(Quoted(absl::StrCat(words[0], " ", words[1], " ", words[2])),
                                  " would take the job's ", what,
                                  " round holdfast. Take it off the command line"));
  }
  return {};
}

Status CheckPrograms(const Programs& programs) {
  if (programs.other_libfabric_user) return {};  // The launcher's own library is not the job's.
  if (programs.open_mpi_shmem)
    return Invalid(
        "Open MPI's OpenSHMEM runs only over UCX, so it would go round holdfast. Build the program "
        "with Sandia OpenSHMEM, and use its oshrun");
  const Path& bin = !programs.mpich_bin.empty() ? programs.mpich_bin : programs.hydra_bin;
  const MpiLibrary mpi = bin.empty() ? MpiLibrary() : MpiLibrary::MpichIn(bin);
  return mpi.obstacle.empty()
             ? Status()
             : Invalid(absl::StrCat(Quoted(mpi.name), " cannot use holdfast: ", mpi.obstacle));
}

}  // namespace

Result<JobCommand> JobCommand::Examine(const Words& words) {
  if (const Status flags = CheckFlags(words); !flags.ok()) return flags;
  const Programs named(words);
  if (const Status programs = CheckPrograms(named); !programs.ok()) return programs;
  const auto decides = [](const Programs& programs) {
    return programs.open_mpi || programs.other_libfabric_user || !programs.mpich_bin.empty() ||
           !programs.hydra_bin.empty();
  };
  const Programs found = decides(named) ? named : Programs(WordsWithin(words));
  const bool hydra_runs_mpi = !found.hydra_bin.empty() && !found.other_libfabric_user;
  return JobCommand{!decides(found) || found.unknown_launcher || !found.mpich_bin.empty() ||
                    hydra_runs_mpi};
}

}  // namespace holdfast::cli
