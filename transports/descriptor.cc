#include "transports/descriptor.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <vector>

namespace holdfast {
namespace {

class Registry {
 public:
  // Never destroyed, since descriptors may be closed by other static destructors.
  static Registry& Get() {
    static Registry& registry = *new Registry;
    return registry;
  }

  uint64_t generation() const { return generation_.load(std::memory_order_relaxed); }

  void Add(int fd) {
    const std::lock_guard lock(mutex_);
    open_.push_back(fd);
  }

  void Close(int fd) {
    const std::lock_guard lock(mutex_);
    std::erase(open_, fd);
    close(fd);
  }

 private:
  Registry() {
    pthread_atfork([] { Get().mutex_.lock(); }, [] { Get().mutex_.unlock(); },
                   [] { Get().InChild(); });
  }

  void InChild() {
    for (const int fd : open_) close(fd);
    open_.clear();
    ++generation_;
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::vector<int> open_;
  std::atomic<uint64_t> generation_ = 0;
};

}  // namespace

uint64_t ForkGeneration() { return Registry::Get().generation(); }

Descriptor::Descriptor(int fd) : fd_(fd) {
  if (!valid()) return;  // And errno is left for the caller.
  generation_ = ForkGeneration();
  Registry::Get().Add(fd);
}

Descriptor::~Descriptor() {
  if (valid() && generation_ == ForkGeneration()) Registry::Get().Close(fd_);
}

}  // namespace holdfast
