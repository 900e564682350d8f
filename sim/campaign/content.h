// What buffers hold, so that any wrong byte shows.

#ifndef HOLDFAST_SIM_CAMPAIGN_CONTENT_H_
#define HOLDFAST_SIM_CAMPAIGN_CONTENT_H_

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "base/random.h"
#include "sim/campaign/ledger.h"

namespace holdfast::sim {

inline constexpr std::byte kUntouched{0xa5};
inline constexpr std::byte kTakenBack{0xee};

inline Buffer ContentOf(uint64_t serial, size_t size) {
  Buffer bytes((size + 7) / 8 * 8);
  for (size_t at = 0; at < bytes.size(); at += 8) {
    const uint64_t word = Mix(serial << 32 | at);
    std::memcpy(&bytes[at], &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

inline bool AllAre(std::span<const std::byte> bytes, std::byte value) {
  return bytes.empty() ||
         (bytes[0] == value && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

inline bool RightOrUntouched(const Buffer& expected, std::span<const std::byte> found) {
  return std::equal(
      expected.begin(), expected.end(), found.begin(),
      [](std::byte right, std::byte one) { return one == right || one == kUntouched; });
}

// A later read of the buffer now shows at the other end, and a later write in the last checks.
inline void TakeBack(Operation& operation, Operation::State state) {
  operation.state = state;
  std::fill(operation.buffer.begin(), operation.buffer.end(), kTakenBack);
}

// Parts of unequal sizes, some of them empty.
template <typename Byte>
std::vector<std::span<Byte>> Scatter(Buffer& buffer, uint64_t count) {
  std::vector<std::span<Byte>> parts;
  std::span<Byte> rest = buffer;
  for (; count > 1; --count) {
    parts.push_back(rest.first(count % 4 == 3 ? 0 : rest.size() / 3));
    rest = rest.subspan(parts.back().size());
  }
  parts.push_back(rest);
  return parts;
}

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_CONTENT_H_
