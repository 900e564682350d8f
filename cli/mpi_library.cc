#include "cli/mpi_library.h"

#include "absl/strings/match.h"
#include "base/text.h"
#include "cli/environment.h"
#include "cli/programs.h"

namespace holdfast::cli {
namespace {

using Path = std::filesystem::path;

constexpr const char* kWithoutLibfabric =
    "it was built without libfabric. Use an Open MPI configured with --with-ofi, or an MPICH with "
    "--with-device=ch4:ofi";

}  // namespace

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
