#include "wire/checksum.h"

#if defined(__x86_64__)
#include <xxh_x86dispatch.h>  // Redirects XXH3_64bits to the version that chooses at run time.
#else
#include <xxhash.h>
#endif

namespace holdfast::wire {

uint64_t Hash(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

void Seal(std::span<std::byte> datagram) {
  Writer(datagram.last(kChecksumSize)).Put(Hash(datagram.first(datagram.size() - kChecksumSize)));
}

std::optional<Verified> Verified::From(Bytes datagram) {
  if (datagram.size() <= kChecksumSize) return std::nullopt;
  const Bytes body = datagram.first(datagram.size() - kChecksumSize);
  if (Reader(datagram.last(kChecksumSize)).Get<uint64_t>() != Hash(body)) return std::nullopt;
  return Verified(body);
}

}  // namespace holdfast::wire
