#ifndef HOLDFAST_BASE_ATOMICS_H_
#define HOLDFAST_BASE_ATOMICS_H_

#include <cstddef>
#include <span>

#include "holdfast/remote.h"

namespace holdfast {

// Carries out a defined atomic on each element of `memory`, and leaves the old elements in `work`.
// That holds the operands and then any comparands, and is as large as `memory` in any case.
//
// An aligned element of up to 8 bytes is changed by the processor's own atomics, so the owner's
// threads may use std::atomic_ref on it. Any other is atomic only among the callers, who hold the
// domain's lock.
void ApplyAtomic(AtomicOp op, AtomicType type, std::span<std::byte> memory, std::byte* work);

}  // namespace holdfast

#endif  // HOLDFAST_BASE_ATOMICS_H_
