#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "cli/environment.h"
#include "cli/finding.h"
#include "transports/libfabric_library.h"

namespace holdfast::cli {

namespace {

using Path = std::filesystem::path;

// Empty if the command is not there.
std::string OutputOf(const std::string& command) {
  const std::string quiet = command + " 2>/dev/null </dev/null";
  // NOLINTNEXTLINE(bugprone-command-processor): whatever varies has been through ShellWord().
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(quiet.c_str(), "r"), pclose);
  std::string output;
  for (std::array<char, 4096> block{};
       pipe && std::fgets(block.data(), block.size(), pipe.get()) != nullptr;)
    output += block.data();
  return output;
}

// What follows `key` in the first line that has it.
std::string ValueOf(const std::string& text, const std::string& key) {
  const size_t found = text.find(key);
  if (found == std::string::npos) return "";
  const size_t begin = found + key.size();
  return std::string(
      absl::StripAsciiWhitespace(text.substr(begin, text.find('\n', begin) - begin)));
}

struct Mpi {
  std::string name;  // Empty if it is neither of the two.
  bool has_ofi = false;
  std::vector<Path> libraries;  // One of these links libfabric.
  bool has_ofi_windows = true;
};

Mpi OpenMpiIn(const Path& bin) {
  const std::string tool = ShellWord(bin / "ompi_info");
  const std::string said =
      OutputOf(tool + " --parsable") + OutputOf(tool + " --parsable --path all");
  const std::string version = ValueOf(said, "ompi:version:full:");
  return {version.empty() ? "" : "Open MPI " + version,
          absl::StrContains(said, "mca:mtl:ofi:"),
          {Path(ValueOf(said, "path:pkglibdir:")) / "mca_mtl_ofi.so",
           Path(ValueOf(said, "path:libdir:")) / "libmpi.so.40"},
          absl::StrContains(said, "mca:btl:ofi:")};
}

Mpi MpichIn(const Path& bin) {
  const std::string said = OutputOf(ShellWord(bin / "mpichversion"));
  const std::string version = ValueOf(said, "MPICH Version:");
  return {version.empty() ? "" : "MPICH " + version,
          absl::StrContains(ValueOf(said, "MPICH Device:"), "ofi"),
          {bin / "mpichversion", bin / "../lib/libmpi.so.12"}};
}

// Both libraries may have their tools in one folder, as on Debian, where `mpirun` is a link.
Mpi Identify(const Path& mpirun) {
  std::error_code ignored;
  const Path bin = canonical(mpirun, ignored).parent_path();
  return absl::StrContains(OutputOf(ShellWord(mpirun) + " --version"), "HYDRA") ? MpichIn(bin)
                                                                                : OpenMpiIn(bin);
}

// Empty if it has none of its own, or has it built in.
std::string LibfabricOf(const Mpi& mpi) {
  for (const Path& library : mpi.libraries) {
    const std::string found = ValueOf(OutputOf("ldd " + ShellWord(library)), "libfabric.so.1 =>");
    if (found.starts_with('/')) return found.substr(0, found.rfind(" ("));
  }
  return "";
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

  const Path mpirun(std::string(absl::StripAsciiWhitespace(OutputOf("command -v mpirun"))));
  if (mpirun.empty()) return conclude("there is no mpirun on the path", "");
  const Mpi mpi = Identify(mpirun);
  finding.facts.push_back(
      absl::StrCat("mpirun: ", Quoted(mpirun.string()), ", ",
                   mpi.name.empty() ? "neither Open MPI nor MPICH" : absl::CHexEscape(mpi.name)));
  constexpr const char* kTryIt =
      "To see whether this MPI uses holdfast, run a job under `holdfast run`, which fails if it "
      "does not.";
  if (mpi.name.empty()) return conclude("unknown", kTryIt);
  if (!mpi.has_ofi)
    return conclude("no",
                    "This MPI was built without libfabric. Use an Open MPI configured with "
                    "--with-ofi, or an MPICH with --with-device=ch4:ofi.");
  if (!mpi.has_ofi_windows) {
    finding.advice.emplace_back(
        "This Open MPI was built without btl/ofi, so its windows cannot use holdfast's one-sided "
        "operations. If your program has windows, use version 4.1 or later, built with btl/ofi.");
  }

  const std::string file = LibfabricOf(mpi);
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
