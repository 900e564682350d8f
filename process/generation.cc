#include "process/generation.h"

#include <pthread.h>

namespace holdfast {
namespace {

std::atomic<uint64_t> generation = 0;

}  // namespace

uint64_t ProcessGeneration() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, StartNewGeneration);
  return generation.load(std::memory_order_relaxed);
}

void StartNewGeneration() { ++generation; }

}  // namespace holdfast
