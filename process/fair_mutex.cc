#include "process/fair_mutex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <thread>

namespace holdfast {

void FairMutex::Block() {
  if (blocked_.load(std::memory_order_relaxed) > 0) std::this_thread::yield();
  ++blocked_;
  constexpr timespec kLookAgain{.tv_nsec = 1'000'000};
  while (!try_lock()) syscall(SYS_futex, &held_, FUTEX_WAIT_PRIVATE, 1, &kLookAgain);
  --blocked_;
}

void FairMutex::WakeOne(std::atomic<uint32_t>* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace holdfast
