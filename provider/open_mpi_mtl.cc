#include "provider/open_mpi_mtl.h"

#include <dlfcn.h>

#include <array>
#include <cstring>
#include <string_view>

namespace holdfast::provider {
namespace {

// Where the fields of ompi_mtl_ofi_request_t are on 64-bit systems, counted from its context.
constexpr ptrdiff_t kTypeAt = -8;
constexpr ptrdiff_t kCommunicatorAt = 120;
constexpr ptrdiff_t kLengthAt = 144;
constexpr int kSendType = 0;

// Only its context id is read, and that is not used for a send.
constexpr std::array<void*, 128> kBlankCommunicator{};

// The tag's protocol bits, in the default layout, which sends the rank as CQ data.
constexpr Tag kSynchronousBit = Tag{1} << 32;
constexpr Tag kAcknowledgementBit = Tag{1} << 33;

constexpr size_t kMaxLibraryVersion = 8192;  // No less than any MPI_MAX_LIBRARY_VERSION_STRING.

}  // namespace

bool IsOpenMpi41Mtl(const void* caller) {
  Dl_info calling{};
  if (sizeof(void*) != 8 || dladdr(caller, &calling) == 0) return false;
  void* library = dlopen(calling.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;

  Dl_info component{};
  std::array<char, kMaxLibraryVersion> version{};
  int length = 0;
  const auto get_version =
      reinterpret_cast<int (*)(char*, int*)>(dlsym(library, "PMPI_Get_library_version"));
  if (dladdr(dlsym(library, "mca_mtl_ofi_component"), &component) != 0 &&
      component.dli_fbase == calling.dli_fbase && get_version != nullptr)
    get_version(version.data(), &length);
  dlclose(library);
  return std::string_view(version.data()).starts_with("Open MPI v4.1.");
}

void CompleteOpenMpiSendRequest(void* context, size_t size) {
  auto* at = static_cast<std::byte*>(context);
  if (at == nullptr || std::memcmp(at + kLengthAt, &size, sizeof size) != 0) return;
  const void* communicator = &kBlankCommunicator;
  std::memcpy(at + kTypeAt, &kSendType, sizeof kSendType);
  std::memcpy(at + kCommunicatorAt, static_cast<const void*>(&communicator), sizeof communicator);
}

std::optional<Tag> OpenMpiAcknowledgement(const MessageInfo& message) {
  if (!message.immediate || (message.tag & kSynchronousBit) == 0) return std::nullopt;
  return (message.tag & ~kSynchronousBit) | kAcknowledgementBit;
}

}  // namespace holdfast::provider
