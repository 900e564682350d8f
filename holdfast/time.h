// Time, on the monotonic clock or on a simulator's.

#ifndef HOLDFAST_TIME_H_
#define HOLDFAST_TIME_H_

#include <chrono>

namespace holdfast {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr Duration kForever = Duration::max();
inline constexpr Time kNever = Time::max();

}  // namespace holdfast

#endif  // HOLDFAST_TIME_H_
