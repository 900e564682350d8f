#ifndef HOLDFAST_RUNTIME_TIMESPEC_H_
#define HOLDFAST_RUNTIME_TIMESPEC_H_

#include <chrono>
#include <ctime>

#include "holdfast/time.h"

namespace holdfast {

inline timespec ToTimespec(Duration duration) {
  return {duration / std::chrono::seconds(1), (duration % std::chrono::seconds(1)).count()};
}

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_TIMESPEC_H_
