#ifndef HOLDFAST_PROCESS_GENERATION_H_
#define HOLDFAST_PROCESS_GENERATION_H_

#include <atomic>
#include <cstdint>
#include <memory>

namespace holdfast {

// Changes in the child of each fork(), and once exit() has closed the endpoints. An object of an
// earlier generation must not be used or destroyed, since its lock may be held for good.
uint64_t ProcessGeneration();
void StartNewGeneration();

// The one T of this generation. It is never destroyed, so it can be used while the process exits.
template <typename T>
T& OnePerGeneration() {
  struct Holder {
    uint64_t generation = ProcessGeneration();
    Holder* earlier = nullptr;  // So that leak checkers still find it.
    T object;
  };
  static std::atomic<Holder*> newest = nullptr;
  Holder* seen = newest;
  if (seen != nullptr && seen->generation == ProcessGeneration()) return seen->object;
  auto made = std::make_unique<Holder>();
  made->earlier = seen;
  return (newest.compare_exchange_strong(seen, made.get()) ? made.release() : seen)->object;
}

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_GENERATION_H_
