#ifndef HOLDFAST_BASE_DEADLINE_H_
#define HOLDFAST_BASE_DEADLINE_H_

#include "holdfast/time.h"

namespace holdfast {

// `start + wait`, or kNever where that would overflow.
constexpr Time After(Time start, Duration wait) {
  return wait >= kNever - start ? kNever : start + wait;
}

}  // namespace holdfast

#endif  // HOLDFAST_BASE_DEADLINE_H_
