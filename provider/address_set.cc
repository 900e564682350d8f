#include "provider/address_set.h"

#include <algorithm>
#include <memory>
#include <set>

namespace holdfast::provider {

AddressSet::AddressSet(AddressVector& vector, void* context)
    : Object(FI_CLASS_AV_SET, context), vector_(vector) {
  // A join is given the set itself, so its address need only differ from FI_ADDR_NOTAVAIL. No
  // group has this one.
  constexpr auto kAddress = [](fid_av_set* /*set*/, fi_addr_t* address) {
    *address = 0;
    return 0;
  };
  static fi_ops_av_set table{.size = sizeof table,
                             .set_union = kCall<&AddressSet::Unite>,
                             .intersect = kCall<&AddressSet::Intersect>,
                             .diff = kCall<&AddressSet::Subtract>,
                             .insert = kCall<&AddressSet::Insert>,
                             .remove = kCall<&AddressSet::Remove>,
                             .addr = kAddress};
  ops = &table;
}

int AddressSet::Open(fid_av* vector, fi_av_set_attr* attributes, fid_av_set** out, void* context) {
  if (attributes == nullptr || attributes->comm_key_size != 0) return -FI_EINVAL;
  auto& parent = ObjectOf<AddressVector>(vector);
  std::unique_ptr<AddressSet> set(new AddressSet(parent, context));
  const Dispatcher::Lock lock = set->Enter();
  const bool universe = (attributes->flags & FI_UNIVERSE) != 0;
  const fi_addr_t first = universe ? 0 : attributes->start_addr;
  const fi_addr_t last = universe ? parent.end() : attributes->end_addr;
  const uint64_t stride = universe ? 1 : attributes->stride;
  if (first != FI_ADDR_NOTAVAIL && (stride == 0 || last < first)) return -FI_EINVAL;
  for (fi_addr_t index = first; index < parent.end() && index <= last; ++index) {
    if ((index - first) % stride == 0 && parent.Holds(index)) set->members_.push_back(index);
  }
  *out = set.release();
  return 0;
}

int AddressSet::Unite(const fid_av_set* other) {
  if (&Of(other).vector() != &vector()) return -FI_EINVAL;
  const Dispatcher::Lock lock = Enter();
  const std::set<fi_addr_t> own(members_.begin(), members_.end());
  for (const fi_addr_t index : Of(other).members_) {
    if (!own.contains(index)) members_.push_back(index);
  }
  return 0;
}

int AddressSet::Filter(const AddressSet& other, bool keep_shared) {
  if (&other.vector() != &vector()) return -FI_EINVAL;
  const Dispatcher::Lock lock = Enter();
  const std::set<fi_addr_t> others(other.members_.begin(), other.members_.end());
  std::erase_if(members_, [&](fi_addr_t index) { return others.contains(index) != keep_shared; });
  return 0;
}

int AddressSet::Insert(fi_addr_t index) {
  const Dispatcher::Lock lock = Enter();
  if (!vector_->Holds(index) || std::ranges::count(members_, index) > 0) return -FI_EINVAL;
  members_.push_back(index);
  return 0;
}

int AddressSet::Remove(fi_addr_t index) {
  const Dispatcher::Lock lock = Enter();
  return std::erase(members_, index) > 0 ? 0 : -FI_EINVAL;
}

}  // namespace holdfast::provider
