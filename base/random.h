#ifndef HOLDFAST_BASE_RANDOM_H_
#define HOLDFAST_BASE_RANDOM_H_

#include <cstdint>

namespace holdfast {

// Scrambles 64 bits one-to-one: the finalizer of SplitMix64.
constexpr uint64_t Mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

constexpr uint64_t Mix(uint64_t first, uint64_t second) { return Mix(Mix(first) + second); }

// A generator whose output depends on its seed alone. The standard distributions differ between
// libraries and absl::BitGen between processes, so neither can replay a run.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(Mix(seed)) {}

  uint64_t Next() { return Mix(state_ += 0x9e3779b97f4a7c15); }

  uint64_t operator()() { return Next(); }

  // Uniform in [0, bound); 0 if `bound` is.
  uint64_t Below(uint64_t bound) {
    return static_cast<uint64_t>((static_cast<__uint128_t>(Next()) * bound) >> 64);
  }

  bool Chance(double probability) {
    return static_cast<double>(Next() >> 11) * 0x1p-53 < probability;
  }

 private:
  uint64_t state_;
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_RANDOM_H_
