#include "cli/mpi_library.h"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "cli/environment.h"

namespace holdfast::cli {
namespace {

using Path = std::filesystem::path;

constexpr const char* kWithoutLibfabric =
    "it was built without libfabric. Use an Open MPI configured with --with-ofi, or an MPICH with "
    "--with-device=ch4:ofi";

}  // namespace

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

std::string ValueOf(const std::string& text, const std::string& key) {
  const size_t found = text.find(key);
  if (found == std::string::npos) return "";
  const size_t begin = found + key.size();
  return std::string(
      absl::StripAsciiWhitespace(text.substr(begin, text.find('\n', begin) - begin)));
}

Path FindProgram(const std::string& word) {
  const std::vector<std::string> folders =
      absl::StrSplit(absl::StrContains(word, '/') ? "" : Inherited("PATH"), ':');
  for (const Path folder : folders) {
    const Path file = (folder.empty() ? "." : folder) / word;
    if (std::error_code ignored; is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0)
      return file;
  }
  return {};
}

Path LinkedLibrary(const std::string& ldd_output, const std::string& name) {
  const std::string found = ValueOf(ValueOf(ldd_output, "\t" + name), "=>");
  return found.starts_with('/') ? found.substr(0, found.rfind(" (")) : "";
}

MpiLibrary MpiLibrary::OpenMpiIn(const Path& bin) {
  const std::string tool = ShellWord(bin / "ompi_info");
  const std::string said =
      OutputOf(tool + " --parsable") + OutputOf(tool + " --parsable --path all");
  const std::string version = ValueOf(said, "ompi:version:full:");
  if (version.empty()) return {};
  return {"Open MPI " + version,
          absl::StrContains(said, "mca:mtl:ofi:") ? "" : kWithoutLibfabric,
          {Path(ValueOf(said, "path:pkglibdir:")) / "mca_mtl_ofi.so",
           Path(ValueOf(said, "path:libdir:")) / "libmpi.so.40"},
          absl::StrContains(said, "mca:btl:ofi:")};
}

MpiLibrary MpiLibrary::MpichIn(const Path& bin) {
  const std::string said = OutputOf(ShellWord(bin / "mpichversion"));
  const std::string version = ValueOf(said, "MPICH Version:");
  if (version.empty()) return {};
  const std::string device = ValueOf(said, "MPICH Device:");
  std::string obstacle;
  if (!device.starts_with("ch4") || !absl::StrContains(device, "ofi")) {
    obstacle = kWithoutLibfabric;
  } else if (absl::StrContains(device, "ofi:")) {
    obstacle = "it was built for one provider alone, as " + Quoted(device) +
               ". Use an MPICH configured with --with-device=ch4:ofi";
  }
  return {"MPICH " + version, obstacle, {bin / "mpichversion", bin / "../lib/libmpi.so.12"}};
}

}  // namespace holdfast::cli
