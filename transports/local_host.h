#ifndef HOLDFAST_TRANSPORTS_LOCAL_HOST_H_
#define HOLDFAST_TRANSPORTS_LOCAL_HOST_H_

#include <sys/uio.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "transports/shared_queue.h"

namespace holdfast {

// What shared memory needs of the operating system, for one endpoint. The simulator supplies
// another. Endpoints on one host are told apart by a name, which is never 0, and is within
// kLocalNameBits.
class LocalHost {
 public:
  struct Attachment {
    std::shared_ptr<SharedQueue> queue;  // Null if it cannot be had.
    int process = 0;                     // Its owner's id, or 0 if that cannot be seen from here.
  };

  virtual ~LocalHost() = default;

  // The same for all the endpoints that can share memory.
  virtual uint64_t host() const = 0;
  virtual uint64_t name() const = 0;
  virtual SharedQueue& queue() = 0;
  // Readable from a peer's Wake() until ClearWakes().
  virtual std::vector<int> descriptors() const = 0;
  virtual void ClearWakes() = 0;

  virtual Attachment Attach(uint64_t name) = 0;
  virtual bool Exists(uint64_t name) = 0;
  // False if it should be tried again.
  virtual bool Wake(uint64_t name) = 0;
  // Copies each part of `from`, in order, from another process. Returns 0 or an errno.
  virtual int Read(int process, std::span<const iovec> to, std::span<const iovec> from) = 0;
};

// This host, with a queue in a System V segment. `seed` must be random. Null if the system does not
// allow it.
//
// It takes two descriptors however many peers there are, and nothing of it outlives the processes.
// Only processes of the same user, in the same network and IPC namespaces, can attach.
std::unique_ptr<LocalHost> OpenLocalHost(uint64_t seed);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_LOCAL_HOST_H_
