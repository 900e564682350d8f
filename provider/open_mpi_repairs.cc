#include "provider/open_mpi_repairs.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <string_view>
#include <utility>

#include "process/loaded_libraries.h"

namespace holdfast::provider {

namespace {

using Query = int(void* window, void** base, size_t size, int unit, void* comm, void* info,
                  int flavor);

// The beginning of ompi_osc_base_component_3_0_0_t. Up to `release`, that of any component.
struct Component {
  int mca_version[3];
  char project[16];
  int project_version[3];
  char type[32];
  int type_version[3];
  char name[64];
  int major, minor, release;
  void* functions[4];
  char flags_and_data[68];
  void* init;
  Query* query;
};

// The beginning of opal_datatype_t, in a build without debugging.
struct Datatype {
  void* object[2];
  uint16_t flags, id;
  uint32_t basic_types;
  size_t size;
  ptrdiff_t true_lower_bound;
};
using PrepareSend = int(void* convertor, const Datatype* type, size_t count, const void* buffer);
constexpr uint16_t kContiguous = 0x10;
constexpr uint16_t kNoGaps = 0x20;

// The first 4.1.x without the faults.
constexpr int kWindowsMended = 5;
constexpr int kLowerBoundMended = 6;

constexpr int kDynamicFlavor = 3;

// Of mca_btl_ofi_acswap().
using Swapped = void(void* btl, void* endpoint, void* result, void* result_handle, void* context,
                     void* data, int status);
using Swap = int(void* btl, void* endpoint, void* result, uint64_t address, void* result_handle,
                 void* handle, uint64_t expected, uint64_t value, int flags, int order,
                 Swapped* done, void* context, void* data);
constexpr int kSwapOf32Bits = 1;

// Set before any replacement can be called.
struct {
  Query* query;
  Swap* swap;
  PrepareSend* prepare_send;
  const Datatype* byte;
  int (*split_type)(void* comm, int type, int key, void* info, void** part);
  int (*split)(void* comm, int color, int key, void** part, bool pass_on_topology);
  bool (*has_remote_peers)(void* group);
  int (*comm_rank)(void* comm, int* rank);
  int (*comm_group)(void* comm, void** group);
  int (*group_free)(void** group);
} open_mpi;

bool SpansHosts(void* comm) {
  void* group = nullptr;
  open_mpi.comm_group(comm, &group);
  const bool spans = open_mpi.has_remote_peers(group);
  open_mpi.group_free(&group);
  return spans;
}

int DeclineDynamicWindows(void* window, void** base, size_t size, int unit, void* comm, void* info,
                          int flavor) {
  if (flavor == kDynamicFlavor && SpansHosts(comm)) return -1;
  return open_mpi.query(window, base, size, unit, comm, info, flavor);
}

int SplitIntoSingleRanks(void* comm, int type, int key, void* info, void** part) {
  if (!SpansHosts(comm)) return open_mpi.split_type(comm, type, key, info, part);
  int rank = 0;
  open_mpi.comm_rank(comm, &rank);
  return open_mpi.split(comm, rank, key, part, false);
}

template <typename Word>
void SwapInPlace(uint64_t address, Word expected, Word value, void* result) {
  std::atomic_ref(*reinterpret_cast<Word*>(address)).compare_exchange_strong(expected, value);
  std::memcpy(result, &expected, sizeof expected);
}

// Only memory that this process has mapped comes without a handle.
int SwapOwnMemoryToo(void* btl, void* endpoint, void* result, uint64_t address, void* result_handle,
                     void* handle, uint64_t expected, uint64_t value, int flags, int order,
                     Swapped* done, void* context, void* data) {
  if (handle != nullptr) {
    return open_mpi.swap(btl, endpoint, result, address, result_handle, handle, expected, value,
                         flags, order, done, context, data);
  }
  if ((flags & kSwapOf32Bits) != 0) {
    SwapInPlace(address, static_cast<uint32_t>(expected), static_cast<uint32_t>(value), result);
  } else {
    SwapInPlace(address, expected, value, result);
  }
  done(btl, endpoint, result, result_handle, context, data, 0);
  return 0;
}

int PrepareSendAsBytes(void* convertor, const Datatype* type, size_t count, const void* buffer) {
  const bool one_run =
      (type->flags & kContiguous) != 0 && (count == 1 || (type->flags & kNoGaps) != 0);
  if (!one_run || type->true_lower_bound == 0)
    return open_mpi.prepare_send(convertor, type, count, buffer);
  // The buffer may be MPI_BOTTOM, which is null.
  const uintptr_t first = reinterpret_cast<uintptr_t>(buffer) + type->true_lower_bound;
  return open_mpi.prepare_send(convertor, open_mpi.byte, count * type->size,
                               reinterpret_cast<const void*>(first));
}

template <typename Symbol>
bool Find(void* module, const char* name, Symbol*& symbol) {
  symbol = reinterpret_cast<Symbol*>(dlsym(module, name));
  return symbol != nullptr;
}

// Makes the module's calls to `name`, and no one else's, go to `replacement`.
void Redirect(void* module, std::string_view name, void* replacement) {
  link_map* map = nullptr;
  if (dlinfo(module, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return;
  ElfW(Addr) tags[DT_NUM] = {};
  for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < DT_NUM) tags[entry->d_tag] = entry->d_un.d_ptr;
  }
  // Not every loader has added the base.
  const auto table = [&](int tag) {
    return tags[tag] + (tags[tag] < map->l_addr ? map->l_addr : 0);
  };
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(table(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(table(DT_STRTAB));
  for (const auto& [start, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const auto* slots = reinterpret_cast<const ElfW(Rela)*>(table(start));
    for (size_t i = 0; i < tags[size] / sizeof *slots; ++i) {
      if (names + symbols[ELF64_R_SYM(slots[i].r_info)].st_name != name) continue;
      const uintptr_t slot = map->l_addr + slots[i].r_offset;
      const uintptr_t page = getpagesize();
      if (mprotect(reinterpret_cast<void*>(slot / page * page), page, PROT_READ | PROT_WRITE) == 0)
        *reinterpret_cast<void**>(slot) = replacement;
    }
  }
}

// Null unless the module is of version 4.1.
Component* FindComponent(void* module, const char* name) {
  auto* component = static_cast<Component*>(dlsym(module, name));
  return component != nullptr && component->major == 4 && component->minor == 1 ? component
                                                                                : nullptr;
}

unsigned SkipSleep(unsigned /*seconds*/) { return 0; }

void RepairTransport(void* module) {
  const Component* component = FindComponent(module, "mca_btl_ofi_component");
  if (component == nullptr) return;
  Redirect(module, "sleep", reinterpret_cast<void*>(SkipSleep));
  if (component->release < kWindowsMended && Find(module, "mca_btl_ofi_acswap", open_mpi.swap))
    Redirect(module, "mca_btl_ofi_acswap", reinterpret_cast<void*>(SwapOwnMemoryToo));
}

void RepairWindows(void* module) {
  Component* component = FindComponent(module, "mca_osc_rdma_component");
  if (component == nullptr || component->release >= kWindowsMended ||
      component->query == DeclineDynamicWindows)
    return;
  if (!Find(module, "ompi_comm_split_type", open_mpi.split_type) ||
      !Find(module, "ompi_comm_split", open_mpi.split) ||
      !Find(module, "ompi_group_have_remote_peers", open_mpi.has_remote_peers) ||
      !Find(module, "PMPI_Comm_rank", open_mpi.comm_rank) ||
      !Find(module, "PMPI_Comm_group", open_mpi.comm_group) ||
      !Find(module, "PMPI_Group_free", open_mpi.group_free))
    return;
  open_mpi.query = component->query;
  component->query = DeclineDynamicWindows;
  Redirect(module, "ompi_comm_split_type", reinterpret_cast<void*>(SplitIntoSingleRanks));
}

void RepairSends(void* module) {
  const Component* component = FindComponent(module, "mca_pml_cm_component");
  if (component != nullptr && component->release < kLowerBoundMended &&
      Find(module, "opal_convertor_prepare_for_send", open_mpi.prepare_send) &&
      Find(module, "opal_datatype_uint1", open_mpi.byte) && open_mpi.byte->size == 1)
    Redirect(module, "opal_convertor_prepare_for_send",
             reinterpret_cast<void*>(PrepareSendAsBytes));
}

void IfLoaded(std::string_view file, void (*repair)(void* module)) {
  const char* path = FindLoaded(file);
  void* module = path == nullptr ? nullptr : dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (module == nullptr) return;
  repair(module);
  dlclose(module);
}

}  // namespace

void RepairOpenMpi() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  IfLoaded("mca_pml_cm.so", RepairSends);
  IfLoaded("mca_btl_ofi.so", RepairTransport);
  IfLoaded("mca_osc_rdma.so", RepairWindows);
}

}  // namespace holdfast::provider
