#ifndef HOLDFAST_PROVIDER_LOADED_LIBRARIES_H_
#define HOLDFAST_PROVIDER_LOADED_LIBRARIES_H_

#include <string_view>

namespace holdfast::provider {

// The path of a library in this process whose file's name begins so; or null.
const char* FindLoaded(std::string_view name);

inline bool IsOpenMpiLoaded() { return FindLoaded("libopen-pal.so") != nullptr; }
// Or one of the libraries that share its interface.
inline bool IsMpichLoaded() {
  return FindLoaded("libmpi.so.12") != nullptr || FindLoaded("libmpich.so") != nullptr ||
         (FindLoaded("libmpi_abi.so") != nullptr && !IsOpenMpiLoaded());
}

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_LOADED_LIBRARIES_H_
