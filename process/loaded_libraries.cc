#include "process/loaded_libraries.h"

#include <link.h>

namespace holdfast {

const char* FindLoaded(std::string_view name) {
  struct Search {
    std::string_view name;
    const char* path = nullptr;
  } search{name};
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t, void* opaque) {
        auto* search = static_cast<Search*>(opaque);
        const std::string_view path = loaded->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with(search->name)) return 0;
        search->path = loaded->dlpi_name;
        return 1;
      },
      &search);
  return search.path;
}

// These are their layouts for a provider that has CQ data.
uint64_t MpiLibrarysOwnTagBits() {
  constexpr uint64_t kOfOpenMpi = uint64_t{1} << 33;
  constexpr uint64_t kOfMpich = uint64_t{1} << 51 | uint64_t{1} << 53;
  if (IsOpenMpiLoaded()) return kOfOpenMpi;
  return IsMpichLoaded() ? kOfMpich : 0;
}

}  // namespace holdfast
