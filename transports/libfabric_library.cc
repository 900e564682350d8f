#include "transports/libfabric_library.h"

#include <dlfcn.h>

#include "absl/strings/escaping.h"

namespace holdfast {

Result<LibfabricLibrary> LibfabricLibrary::Load(const std::string& file) {
  void* handle = dlopen(file.c_str(), RTLD_NOW);
  const auto find = [&]<typename Function>(const char* name, Function& function) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    return function != nullptr;
  };
  LibfabricLibrary library{};
  if (handle != nullptr && find("fi_version", library.version) &&
      find("fi_getinfo", library.getinfo) && find("fi_dupinfo", library.dupinfo) &&
      find("fi_freeinfo", library.freeinfo) && find("fi_fabric", library.fabric) &&
      find("fi_strerror", library.strerror))
    return library;
  return Status(StatusCode::kSystem, "cannot load libfabric: " + absl::CHexEscape(dlerror()));
}

}  // namespace holdfast
