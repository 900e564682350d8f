#include "process/descriptor.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <vector>

#include "process/generation.h"

namespace holdfast {
namespace {

class Registry {
 public:
  // Never destroyed, since descriptors may be closed by other static destructors.
  static Registry& Get() {
    static Registry& registry = *new Registry;
    return registry;
  }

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
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::vector<int> open_;
};

}  // namespace

Descriptor::Descriptor(int fd) : fd_(fd), generation_(ProcessGeneration()) {
  if (valid() && fd <= STDERR_FILENO) {
    fd_ = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
  }
  if (valid()) Registry::Get().Add(fd_);
}

Descriptor::~Descriptor() {
  if (valid() && generation_ == ProcessGeneration()) Registry::Get().Close(fd_);
}

}  // namespace holdfast
