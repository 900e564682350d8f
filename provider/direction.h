#ifndef HOLDFAST_PROVIDER_DIRECTION_H_
#define HOLDFAST_PROVIDER_DIRECTION_H_

#include <cstdint>
#include <utility>

#include "provider/completion_queue.h"
#include "provider/counter.h"
#include "provider/errors.h"
#include "provider/info.h"
#include "provider/object.h"

namespace holdfast::provider {

// Where an endpoint's sends, or its receives, are reported.
struct Direction {
  bool Wants(uint64_t flags) const {
    return (flags & kSilent) == 0 && (!selective || (flags & FI_COMPLETION) != 0);
  }

  bool Forgives(int error) const { return forgiving && IsPeersEnd(error); }

  // `flags` are those that the operation was posted with.
  void Report(Entry&& entry, uint64_t flags) const {
    if (Forgives(entry.error)) {
      if (entry.fails_read && entry.op_context == nullptr) return;
      entry.error = 0;
    }
    if (counter) counter->Count(entry.error == 0);
    if (Wants(flags) || entry.error != 0 || (entry.flags & FI_MULTI_RECV) != 0)
      Answer(std::move(entry));
  }
  // For what moves no data: it is not counted, and cannot be suppressed.
  void Answer(Entry&& entry) const {
    if (queue) return queue->Push(std::move(entry));
    if (unreported_error == 0) unreported_error = entry.error;
  }

  Ref<CompletionQueue> queue;
  Ref<Counter> counter;
  mutable int unreported_error = 0;  // The first that had no queue to go to.
  bool selective = false;
  bool forgiving = false;      // What goes to a peer that has ended counts as delivered.
  uint64_t default_flags = 0;  // For the calls that take none.
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_DIRECTION_H_
