#include "onesided/regions.h"

namespace holdfast {

Regions::Grant Regions::Admit(RegionKey key, const wire::Access& access) const {
  using wire::Verdict;
  const auto found = entries_.find(key);
  if (found == entries_.end()) return {Verdict::kNoSuchKey};
  const Entry& region = found->second;
  if (access.reads() && !region.readable) return {Verdict::kNotReadable};
  if (access.writes() && !region.writable) return {Verdict::kNotWritable};
  if (access.offset > region.size || access.length > region.size - access.offset)
    return {Verdict::kOutOfBounds};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {Verdict::kDone, reinterpret_cast<std::byte*>(region.address + access.offset)};
}

}  // namespace holdfast
