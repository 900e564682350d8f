#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "cli/environment.h"
#include "cli/finding.h"
#include "cli/mpi_library.h"
#include "cli/programs.h"
#include "transports/libfabric_library.h"

namespace holdfast::cli {

namespace {

using Path = std::filesystem::path;

// Both libraries may have their tools in one folder, as on Debian, where `mpirun` is a link.
MpiLibrary Identify(const Path& mpirun, const Path& bin) {
  return absl::StrContains(OutputOf(ShellWord(mpirun) + " --version"), "HYDRA")
             ? MpiLibrary::MpichIn(bin)
             : MpiLibrary::OpenMpiIn(bin);
}

// Empty if it has none of its own, or has it built in.
std::string LibfabricOf(const MpiLibrary& mpi) {
  for (const Path& file : mpi.files) {
    const Path found = LinkedLibrary(OutputOf("ldd " + ShellWord(file)), "libfabric.so.1");
    if (!found.empty()) return found;
  }
  return "";
}

// MPICH's `mpivars` calls MPI_Init, as a job of one process.
bool StartsOnHoldfast(const Path& mpivars, const std::string& folder) {
  const std::string said = OutputOf(absl::StrCat(
      "{ FI_PROVIDER=holdfast FI_PROVIDER_PATH=", ShellWord(folder),
      " FI_HOLDFAST_IFACE=lo FI_HOLDFAST_SUMMARY=yes MPIR_CVAR_CH4_NETMOD=ofi timeout 20 ",
      ShellWord(mpivars), " 2>&1; }"));
  return absl::StrContains(said, "faults injected: ");
}

// As the MPI library would.
Status TryProvider(const LibfabricLibrary& library, const std::string& folder) {
  setenv("FI_PROVIDER_PATH", ProviderPath(folder).c_str(), 1);
  setenv("FI_PROVIDER", "holdfast", 1);
  fi_info* offered = nullptr;
  if (library.getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, nullptr, &offered) == 0) {
    library.freeinfo(offered);
    return {};
  }
  // libfabric does not say why.
  const bool loads = dlopen((Path(folder) / kProviderFile).c_str(), RTLD_NOW) != nullptr;
  return {
      StatusCode::kSystem,
      loads ? "it offers nothing; that libfabric may be built without support for loading providers"
            : absl::CHexEscape(dlerror())};
}

}  // namespace

Finding ExamineMpi() {
  const Result<std::string> provider = FindProvider();
  if (!provider.ok()) return {{"provider: not found"}, {provider.status().message() + "."}};
  Finding finding{{"provider: " + Quoted((Path(*provider) / kProviderFile).string())}};
  const auto conclude = [&](const std::string& verdict, const std::string& advice) {
    finding.facts.push_back("can load the provider: " + verdict);
    if (!advice.empty()) finding.advice.push_back(advice);
    return finding;
  };

  const Path mpirun = FindProgram("mpirun");
  if (mpirun.empty()) return conclude("there is no mpirun on the path", "");
  std::error_code ignored;
  const Path bin = canonical(mpirun, ignored).parent_path();
  const MpiLibrary mpi = Identify(mpirun, bin);
  finding.facts.push_back(
      absl::StrCat("mpirun: ", Quoted(mpirun.string()), ", ",
                   mpi.name.empty() ? "neither Open MPI nor MPICH" : absl::CHexEscape(mpi.name)));
  constexpr const char* kTryIt =
      "To see whether this MPI uses holdfast, run a job under `holdfast run`, which fails if it "
      "does not.";
  if (mpi.name.empty()) return conclude("unknown", kTryIt);
  if (!mpi.obstacle.empty())
    return conclude("no", "This MPI cannot use holdfast: " + mpi.obstacle + ".");
  if (!mpi.has_ofi_windows) {
    finding.advice.emplace_back(
        "This Open MPI was built without btl/ofi, so its windows cannot use holdfast's one-sided "
        "operations. If your program has windows, use version 4.1 or later, built with btl/ofi.");
  }

  const std::string file = LibfabricOf(mpi);
  if (file.empty() && mpi.name.starts_with("MPICH") && exists(bin / "mpivars", ignored)) {
    finding.facts.emplace_back("its libfabric: built in");
    return StartsOnHoldfast(bin / "mpivars", *provider)
               ? conclude("yes", "")
               : conclude("no",
                          "MPI_Init fails on holdfast. Build this MPICH --with-libfabric=PREFIX, "
                          "of version 1.17 or later.");
  }
  if (file.empty())
    return conclude("unknown, since its libfabric is built in or is not found", kTryIt);
  const Result<LibfabricLibrary> library = LibfabricLibrary::Load(file);
  if (!library.ok()) return conclude("no", library.status().message() + ".");
  finding.facts.push_back(absl::StrCat("its libfabric: ", Quoted(file), ", version ",
                                       FI_MAJOR(library->version()), ".",
                                       FI_MINOR(library->version())));
  const Status tried = TryProvider(*library, *provider);
  return tried.ok() ? conclude("yes", "")
                    : conclude("no", "The provider does not load: " + tried.message() + ".");
}

}  // namespace holdfast::cli
