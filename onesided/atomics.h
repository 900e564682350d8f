#ifndef HOLDFAST_ONESIDED_ATOMICS_H_
#define HOLDFAST_ONESIDED_ATOMICS_H_

#include <cstddef>

#include "wire/rma.h"

namespace holdfast {

// Carries out a valid atomic on `memory`, and leaves the old elements in `work`. That holds the
// request's payload, and has room for `rma.length` bytes in any case.
//
// An aligned element of up to 8 bytes is changed by the processor's own atomics, so the owner's
// threads may use std::atomic_ref on it. Any other is atomic only among the callers, who hold the
// domain's lock.
void ApplyAtomic(const wire::Rma& rma, std::byte* memory, std::byte* work);

}  // namespace holdfast

#endif  // HOLDFAST_ONESIDED_ATOMICS_H_
