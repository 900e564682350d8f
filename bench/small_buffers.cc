// Preloaded, it holds socket buffers to the stock net.core.rmem_max and wmem_max. Those belong to
// the whole machine, and not to a network namespace.

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

// NOLINTNEXTLINE(readability-*)
extern "C" int setsockopt(int socket, int level, int name, const void* value,
                          socklen_t size) noexcept {
  int held = 212'992;
  if (level == SOL_SOCKET && (name == SO_RCVBUF || name == SO_SNDBUF)) {
    held = std::min(held, *static_cast<const int*>(value));
    value = &held;
  }
  return static_cast<int>(syscall(SYS_setsockopt, socket, level, name, value, size));
}
