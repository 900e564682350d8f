#include "wire/checksum.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <xxh_x86dispatch.h>  // Redirects XXH3_64bits to the version that chooses at run time.
#else
#include <xxhash.h>
#endif

namespace holdfast::wire {

#if defined(__x86_64__)
namespace {

// Debian's xxHash leaves the upper halves of the vector registers in use. Until they are cleared,
// the program's own SSE arithmetic runs at less than half its speed.
[[gnu::target("avx")]] void ClearUpperHalves() { __builtin_ia32_vzeroupper(); }

// __builtin_cpu_supports() does not link under link-time optimisation.
[[gnu::target("xsave")]] bool HasAvx() {
  unsigned features = 0;
  unsigned other = 0;
  constexpr unsigned kNeeded = bit_AVX | bit_OSXSAVE;
  constexpr unsigned kSavedRegisters = 0x6;  // The kernel keeps both halves.
  return __get_cpuid(1, &other, &other, &features, &other) != 0 &&
         (features & kNeeded) == kNeeded &&
         (__builtin_ia32_xgetbv(0) & kSavedRegisters) == kSavedRegisters;
}

}  // namespace
#endif

uint64_t Hash(Bytes bytes) {
  const uint64_t hash = XXH3_64bits(bytes.data(), bytes.size());
#if defined(__x86_64__)
  static const bool kHasAvx = HasAvx();
  if (kHasAvx) ClearUpperHalves();
#endif
  return hash;
}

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
