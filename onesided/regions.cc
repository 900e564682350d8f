#include "onesided/regions.h"

namespace holdfast {

Regions::Grant Regions::Admit(RegionKey key, const wire::Rma& rma) const {
  using wire::Verdict;
  const auto found = entries_.find(key);
  if (found == entries_.end()) return {Verdict::kNoSuchKey};
  const Entry& region = found->second;
  if (rma.reads() && !region.readable) return {Verdict::kNotReadable};
  if (rma.writes() && !region.writable) return {Verdict::kNotWritable};
  const uint64_t offset = rma.offset - region.first_offset;
  if (rma.offset < region.first_offset || offset > region.size || rma.length > region.size - offset)
    return {Verdict::kOutOfBounds};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {Verdict::kDone, reinterpret_cast<std::byte*>(region.address + offset)};
}

}  // namespace holdfast
