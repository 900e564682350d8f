#include "provider/libfabric.h"

#include <dlfcn.h>
#include <rdma/fi_errno.h>

#include <cstdlib>
#include <cstring>
#include <new>

namespace holdfast::provider {
namespace {

// Later versions only ever append fields.
constexpr size_t kRoomForLaterFields = 256;

template <typename Attributes>
Attributes* Allocate() {
  void* memory = std::calloc(1, sizeof(Attributes) + kRoomForLaterFields);
  if (memory == nullptr) throw std::bad_alloc();
  return static_cast<Attributes*>(memory);
}

// Null if it is hidden.
template <typename Function>
Function* Find(const char* name) {
  void* library = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  void* function = dlsym(library, name);
  dlclose(library);
  return reinterpret_cast<Function*>(function);
}

}  // namespace

void FreeInfo::operator()(fi_info* info) const {
  if (info->domain_attr != nullptr) std::free(info->domain_attr->name);
  if (info->fabric_attr != nullptr) std::free(info->fabric_attr->name);
  for (void* part :
       std::initializer_list<void*>{info->src_addr, info->dest_addr, info->tx_attr, info->rx_attr,
                                    info->ep_attr, info->domain_attr, info->fabric_attr, info})
    std::free(part);
}

OwnedInfo NewInfo() {
  OwnedInfo info(Allocate<fi_info>());
  info->tx_attr = Allocate<fi_tx_attr>();
  info->rx_attr = Allocate<fi_rx_attr>();
  info->ep_attr = Allocate<fi_ep_attr>();
  info->domain_attr = Allocate<fi_domain_attr>();
  info->fabric_attr = Allocate<fi_fabric_attr>();
  return info;
}

void DefineParameter(const fi_provider& provider, const char* name, const char* help,
                     const char* fallback) {
  if (auto* define = Find<decltype(fi_param_define)>("fi_param_define"))
    define(&provider, name, FI_PARAM_STRING, "%s (default: %s)", help, fallback);
}

const char* ErrorText(int error) {
  auto* text = Find<decltype(fi_strerror)>("fi_strerror");
  return text != nullptr ? text(error) : std::strerror(error);
}

}  // namespace holdfast::provider
