#ifndef HOLDFAST_PROVIDER_POLL_SET_H_
#define HOLDFAST_PROVIDER_POLL_SET_H_

#include <rdma/fi_domain.h>

#include <cstdint>
#include <deque>

#include "provider/completion_queue.h"
#include "provider/counter.h"
#include "provider/domain.h"
#include "provider/object.h"

namespace holdfast::provider {

// A fid_poll: it tells which of a domain's queues have entries, and which counters have changed.
class PollSet final : public Object<fid_poll> {
 public:
  static int Open(fid_domain* domain, fi_poll_attr* attributes, fid_poll** out);

 private:
  struct Member {
    fid_t handle = nullptr;
    Ref<CompletionQueue> queue;  // One of these two.
    Ref<Counter> counter;
    uint64_t changes_told = 0;
  };

  explicit PollSet(Domain& domain);

  int Add(fid_t object, uint64_t flags);
  int Remove(fid_t object, uint64_t flags);
  int Poll(void** contexts, int count);

  Ref<Domain> domain_;
  std::deque<Member> members_;  // The one that was looked at longest ago comes first.
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_POLL_SET_H_
