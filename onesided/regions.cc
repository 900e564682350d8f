#include "onesided/regions.h"

namespace holdfast {

Regions::Grant Regions::Admit(RegionKey key, const wire::Rma& rma) const {
  using wire::Verdict;
  const auto found = entries_.find(key);
  if (found == entries_.end()) return {Verdict::kNoSuchKey};
  const Entry& region = found->second;
  if (rma.reads() && !region.readable) return {Verdict::kNotReadable};
  if (rma.writes() && !region.writable) return {Verdict::kNotWritable};
  if (rma.offset > region.size || rma.length > region.size - rma.offset)
    return {Verdict::kOutOfBounds};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {Verdict::kDone, reinterpret_cast<std::byte*>(region.address + rma.offset)};
}

}  // namespace holdfast
