// What nearly every test needs.

#ifndef HOLDFAST_TESTS_SUPPORT_SUPPORT_H_
#define HOLDFAST_TESTS_SUPPORT_SUPPORT_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

#include "base/check.h"
#include "base/random.h"
#include "holdfast/message.h"
#include "holdfast/status.h"

namespace holdfast {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

using Buffer = std::vector<std::byte>;

// Bytes that differ with the seed and with their position.
inline Buffer Pattern(size_t size, uint64_t seed = 0) {
  Buffer bytes(size);
  Random random(seed);
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t word = random.Next();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, size - at));
  }
  return bytes;
}

inline testing::AssertionResult Is(const Status& status, StatusCode code,
                                   const std::string& part = "") {
  if (status.code() == code && status.message().find(part) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "code " << static_cast<int>(status.code()) << ": " << status.message();
}

inline testing::AssertionResult Ok(const Status& status) { return Is(status, StatusCode::kOk); }

// For a call whose success is not what the test is about.
inline void Succeeds(const Completion& done, const char* file = __builtin_FILE(),
                     int line = __builtin_LINE()) {
  if (!done.status.ok()) ADD_FAILURE_AT(file, line) << done.status.message();
}

// For set-up that is not what the test is about.
template <typename T>
T Must(Result<T> result) {
  Check(result.ok(), result.status().message().c_str());
  return *std::move(result);
}

}  // namespace holdfast

#endif  // HOLDFAST_TESTS_SUPPORT_SUPPORT_H_
