#ifndef HOLDFAST_CLI_MPI_LIBRARY_H_
#define HOLDFAST_CLI_MPI_LIBRARY_H_

#include <filesystem>
#include <string>
#include <vector>

namespace holdfast::cli {

// An installed MPI library, as its own tools describe it.
struct MpiLibrary {
  // Each is for the folder of those tools.
  static MpiLibrary OpenMpiIn(const std::filesystem::path& bin);
  static MpiLibrary MpichIn(const std::filesystem::path& bin);

  std::string name;      // Empty if they are not there.
  std::string obstacle;  // Why it cannot use holdfast, with the cure; or empty.
  std::vector<std::filesystem::path>
      files;  // One of these links libfabric, unless that is built in.
  bool has_ofi_windows = true;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_MPI_LIBRARY_H_
