#ifndef HOLDFAST_COMPLETION_QUEUE_H_
#define HOLDFAST_COMPLETION_QUEUE_H_

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "holdfast/message.h"
#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast {

class QueueCore;

// Collects the completions and peer events of any number of one domain's endpoints. Copies are the
// same queue, and any thread may use it.
class CompletionQueue {
 public:
  // Fills the front of `completions`, and returns how many. If there are none it makes progress,
  // and waits up to `timeout` for the first.
  size_t Read(std::span<Completion> completions, Duration timeout = {});

  // Makes one Read() that is waiting, or else the next that would, return at once.
  void Wake();

  // Has this many more count as unread. A reader that keeps events in a queue of its own can so
  // hold back the peers that cause them.
  void SetBacklog(size_t count);

  // A descriptor for poll or epoll that is readable while the queue is not empty. It belongs to the
  // queue: do not read or close it.
  Result<int> Descriptor();

 private:
  friend class Domain;
  explicit CompletionQueue(std::shared_ptr<QueueCore> core) : core_(std::move(core)) {}

  std::shared_ptr<QueueCore> core_;
};

}  // namespace holdfast

#endif  // HOLDFAST_COMPLETION_QUEUE_H_
