#include "cli/job_command.h"

#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "cli/environment.h"
#include "cli/launcher.h"
#include "cli/mpi_library.h"
#include "cli/programs.h"
#include "diagnostics/files.h"
#include "process/open_mpi_settings.h"

namespace holdfast::cli {
namespace {

using Path = std::filesystem::path;
using Words = std::vector<std::string>;

constexpr size_t kLargestScript = 64 << 10;
constexpr size_t kMostPrograms = 32;

// What some programs are linked with.
struct Programs {
  Programs(const Words& words, bool in_script);
  bool any() const { return open_mpi || other_libfabric_user || !mpich.empty() || !hydra.empty(); }

  bool open_mpi = false;
  bool open_mpi_shmem = false;
  bool other_libfabric_user = false;
  bool unknown_launcher = false;
  Path mpich;  // Its library.
  Path hydra;  // Its launcher.
};

Programs::Programs(const Words& words, bool in_script) {
  std::set<Path> seen;
  for (const std::string& word : words) {
    const std::string name = Path(word).filename();
    std::error_code ignored;
    // A script may load a module, and then find another launcher than we would.
    const bool uncertain = in_script && name == word && IsLauncher(word);
    const Path file = uncertain ? Path() : canonical(FindProgram(word), ignored);
    if (!file.empty() && (seen.size() == kMostPrograms || !seen.insert(file).second)) continue;
    const std::string linked = file.empty() ? "" : OutputOf("ldd " + ShellWord(file));
    const auto links = [&](const char* library) { return absl::StrContains(linked, library); };
    if (links("libopen-pal.so") || links("libprrte.so")) {
      open_mpi = true;
      open_mpi_shmem =
          open_mpi_shmem || links("liboshmem.so") || name == "oshrun" || name == "shmemrun";
    } else if (links("libmpich.so") || links("libmpi.so.12") || links("libmpi_abi.so")) {
      mpich = LinkedLibrary(linked, "libmpi");
      unknown_launcher = unknown_launcher || mpich.empty();
    } else if (absl::StrContains(file.filename().string(), "hydra")) {
      hydra = file;
    } else if (links("libfabric.so")) {
      other_libfabric_user = true;
    } else if (IsLauncher(word) && name != "srun") {
      unknown_launcher = true;
    }
  }
}

// The folder of the tools of the programs' MPICH; or empty.
Path MpichTools(const Programs& programs) {
  const Path lib = programs.mpich.parent_path();
  for (const Path& bin :
       lib.empty() ? std::vector{programs.hydra.parent_path()}
                   : std::vector{lib / "../bin", lib / "../../bin", programs.hydra.parent_path()}) {
    if (std::error_code ignored; !bin.empty() && exists(bin / "mpichversion", ignored)) return bin;
  }
  return {};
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

Status CheckPrograms(const Programs& programs) {
  if (programs.other_libfabric_user) return {};  // The launcher's own library is not the job's.
  if (programs.open_mpi_shmem)
    return Invalid(
        "Open MPI's OpenSHMEM runs only over UCX, so it would go round holdfast. Build the program "
        "with Sandia OpenSHMEM, and use its oshrun");
  const Path bin = MpichTools(programs);
  // One with libfabric can take no other way, and may need half a second to give its version.
  if (bin.empty() ||
      absl::StrContains(OutputOf("ldd " + ShellWord(bin / "mpichversion")), "libfabric.so"))
    return {};
  const MpiLibrary mpi = MpiLibrary::MpichIn(bin);
  return mpi.obstacle.empty()
             ? Status()
             : Invalid(absl::StrCat(Quoted(mpi.name), " cannot use holdfast: ", mpi.obstacle));
}

bool AsksForFaultTolerance(const Words& words) {
  bool asks = IsYes(Inherited("OMPI_MCA_mpi_ft_enable"));
  for (size_t at = 0; at < words.size(); ++at) {
    const std::pair<std::string, std::string> flag = absl::StrSplit(words[at], '=');
    const std::string value =
        flag.second.empty() && at + 1 < words.size() ? words[at + 1] : flag.second;
    if (flag.first == "--with-ft" || flag.first == "-with-ft") asks = value != "no";
    if (flag.first == "mpi_ft_enable") asks = IsYes(value);
  }
  return asks;
}

}  // namespace

Result<JobCommand> JobCommand::Examine(const Words& words) {
  if (const Status launcher = CheckLauncher(words); !launcher.ok()) return launcher;
  const Programs named(words, /*in_script=*/false);
  if (const Status programs = CheckPrograms(named); !programs.ok()) return programs;
  const Words within = WordsWithin(words);
  const Programs found = named.any() ? named : Programs(within, /*in_script=*/true);
  const bool hydra_runs_mpi = !found.hydra.empty() && !found.other_libfabric_user;
  return JobCommand{!found.any() || (found.unknown_launcher && !found.open_mpi) ||
                        !found.mpich.empty() || hydra_runs_mpi,
                    AsksForFaultTolerance(within)};
}

}  // namespace holdfast::cli
