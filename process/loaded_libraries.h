#ifndef HOLDFAST_PROCESS_LOADED_LIBRARIES_H_
#define HOLDFAST_PROCESS_LOADED_LIBRARIES_H_

#include <cstdint>
#include <string_view>

namespace holdfast {

// The path of a library in this process whose file's name begins so; or null.
const char* FindLoaded(std::string_view name);

inline bool IsOpenMpiLoaded() { return FindLoaded("libopen-pal.so") != nullptr; }
// Or one of the libraries that share its interface.
inline bool IsMpichLoaded() {
  return FindLoaded("libmpi.so.12") != nullptr || FindLoaded("libmpich.so") != nullptr ||
         (FindLoaded("libmpi_abi.so") != nullptr && !IsOpenMpiLoaded());
}

// The bits of a tag that mark what this process's MPI library sends for itself under one of the
// program's tags, such as the acknowledgement of MPI_Ssend.
uint64_t MpiLibrarysOwnTagBits();

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_LOADED_LIBRARIES_H_
