// Include nothing else here: an inline function that was compiled for a wider instruction set could
// be the copy that the linker keeps.

#include "wire/xxh3.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace holdfast::wire {

#if defined(HOLDFAST_XXH3)

uint64_t HOLDFAST_XXH3(const void* data, size_t size) { return XXH3_64bits(data, size); }

#else

uint64_t Xxh3Baseline(const void* data, size_t size) { return XXH3_64bits(data, size); }

Xxh3* FastestXxh3() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f")) return Xxh3Avx512;
  if (__builtin_cpu_supports("avx2")) return Xxh3Avx2;
#endif
  return Xxh3Baseline;
}

#endif

}  // namespace holdfast::wire
