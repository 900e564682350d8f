#ifndef HOLDFAST_ONESIDED_REGIONS_H_
#define HOLDFAST_ONESIDED_REGIONS_H_

#include <cstddef>
#include <cstdint>

#include "base/hash_map.h"
#include "holdfast/remote.h"
#include "wire/rma.h"

namespace holdfast {

// One domain's registered memory, by key. It does not own the memory.
class Regions {
 public:
  struct Entry {
    // A number, since a region may start at null and cover every address, as MPI's dynamic windows
    // do.
    uintptr_t address = 0;
    size_t size = 0;
    bool readable = false;
    bool writable = false;
    uint64_t first_offset = 0;
  };
  struct Grant {
    wire::Verdict verdict = wire::Verdict::kDone;
    std::byte* memory = nullptr;  // Where the access begins, if it is allowed.
  };

  // False if the key is in use.
  [[nodiscard]] bool Add(RegionKey key, const Entry& entry) {
    return entries_.emplace(key, entry).second;
  }
  void Remove(RegionKey key) { entries_.erase(key); }
  bool empty() const { return entries_.empty(); }
  void Clear() { entries_.clear(); }

  template <typename Visit>
  void ForEachKey(Visit visit) const {
    for (const auto& [key, entry] : entries_) visit(key);
  }

  // The grant holds until the region is removed.
  Grant Admit(RegionKey key, const wire::Rma& rma) const;

 private:
  HashMap<RegionKey, Entry> entries_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ONESIDED_REGIONS_H_
