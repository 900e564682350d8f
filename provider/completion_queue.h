#ifndef HOLDFAST_PROVIDER_COMPLETION_QUEUE_H_
#define HOLDFAST_PROVIDER_COMPLETION_QUEUE_H_

#include <rdma/fi_domain.h>

#include <cstddef>
#include <string>

#include "base/ring.h"
#include "holdfast/status.h"
#include "provider/domain.h"
#include "provider/object.h"
#include "provider/wait_object.h"

namespace holdfast::provider {

// One completion, of which each format of queue shows a prefix.
struct Entry : fi_cq_tagged_entry {
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  size_t dropped = 0;  // Bytes that were truncated.
  int error = 0;
  // The read itself returns the error. That is for sends that have no context to report:
  // Open MPI crashes on an error entry without one.
  bool fails_read = false;
  Status cause;
};

// A fid_cq. It grows whatever size it was opened with, since MPI libraries have far more operations
// outstanding than they ask room for. Nothing is dropped, and no post is refused for it.
class CompletionQueue final : public Object<fid_cq> {
 public:
  static int Open(fid_domain* domain, fi_cq_attr* attributes, fid_cq** out, void* context);

  const Domain& domain() const { return *domain_; }
  int TryWait();

  // These need the domain's lock.
  void Push(Entry&& entry);
  bool empty() const { return entries_.empty(); }

 private:
  CompletionQueue(Domain& domain, size_t entry_size, void* context);
  int Control(int command, void* argument) override {
    return wait_object_.Control(command, argument);
  }

  int Finish() override;

  ssize_t Read(void* buffer, size_t count) { return ReadFrom(buffer, count, nullptr); }
  ssize_t ReadFrom(void* buffer, size_t count, fi_addr_t* sources);
  ssize_t Wait(void* buffer, size_t count, const void* condition, int timeout_ms) {
    return WaitFrom(buffer, count, nullptr, condition, timeout_ms);
  }
  ssize_t WaitFrom(void* buffer, size_t count, fi_addr_t* sources, const void* condition,
                   int timeout_ms);
  ssize_t ReadError(fi_cq_err_entry* out, uint64_t flags);
  int Signal();

  ssize_t Take(void* buffer, size_t count, fi_addr_t* sources);
  void Pop();

  Ref<Domain> domain_;
  size_t entry_size_;
  WaitObject wait_object_;
  Ring<Entry> entries_;
  bool signalled_ = false;
  bool just_drained_ = false;  // The last read polled, and returned all that it found.
  std::string last_cause_;     // What err_data points to.
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_COMPLETION_QUEUE_H_
