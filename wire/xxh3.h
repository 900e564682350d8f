// XXH3-64 with seed 0. xxh3.cc is compiled once for each instruction set.

#ifndef HOLDFAST_WIRE_XXH3_H_
#define HOLDFAST_WIRE_XXH3_H_

#include <cstddef>
#include <cstdint>

namespace holdfast::wire {

using Xxh3 = uint64_t(const void* data, size_t size);

Xxh3 Xxh3Baseline, Xxh3Avx2, Xxh3Avx512;

// The widest that this processor has.
Xxh3* FastestXxh3();

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_XXH3_H_
