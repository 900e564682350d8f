#ifndef HOLDFAST_PROCESS_DESCRIPTOR_H_
#define HOLDFAST_PROCESS_DESCRIPTOR_H_

#include <cstdint>
#include <utility>

namespace holdfast {

// Owns a file descriptor, which a child of fork() closes at once: otherwise the child would keep a
// dead parent's port open, and its peers would not learn of the death.
//
// It is never 0, 1 or 2, even if the program has closed those. What the program or the log then
// prints would go into a socket or into shared memory.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes `fd`, which may be negative. If the result is not valid, errno says why.
  explicit Descriptor(int fd);
  Descriptor(Descriptor&& other) noexcept { *this = std::move(other); }
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    std::swap(generation_, other.generation_);
    return *this;
  }
  ~Descriptor();

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_ = -1;
  uint64_t generation_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_DESCRIPTOR_H_
