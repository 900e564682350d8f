#ifndef HOLDFAST_PROVIDER_RMA_H_
#define HOLDFAST_PROVIDER_RMA_H_

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include <span>

#include "holdfast/endpoint.h"
#include "provider/counter.h"
#include "provider/direction.h"
#include "provider/operations.h"
#include "provider/peers.h"

namespace holdfast::provider {

// The arguments of any of libfabric's atomic calls.
struct AtomicCall {
  fi_msg_atomic message;
  uint64_t family = 0;  // FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC or neither.
  std::span<const fi_ioc> results;
  std::span<const fi_ioc> comparands;
};

// One endpoint's reads, writes and atomics, and those of its peers. Each call needs the domain's
// lock. Every operation completes, and is counted, once its target has carried it out.
class Rma final : private Operations::Owner {
 public:
  struct Counters {
    Ref<Counter> reads;
    Ref<Counter> writes;
    Ref<Counter> remote_reads;
    Ref<Counter> remote_writes;
  };

  Rma(holdfast::Endpoint& endpoint, const Peers& peers, const Direction& sends,
      const Direction& receives)
      : endpoint_(endpoint), peers_(peers), sends_(sends), receives_(receives) {}

  Counters& counters() { return counters_; }

  // `flags` hold FI_READ or FI_WRITE.
  ssize_t Transfer(const fi_msg_rma& message, uint64_t flags);
  ssize_t Apply(const AtomicCall& call, uint64_t flags);
  // A peer has read or written.
  void OnRemote(const Completion& event) const;

 private:
  template <typename Call>
  ssize_t Post(fi_addr_t to, uint64_t key, uint64_t offset, void* context, uint64_t flags,
               Call call);
  void OnCompletion(Operations::Operation& operation, const Completion& completion) override;
  bool IsForgiven(const Status& status) const;
  void Report(void* context, uint64_t flags, const Completion& completion) const;

  holdfast::Endpoint& endpoint_;
  const Peers& peers_;
  const Direction& sends_;
  const Direction& receives_;
  Counters counters_;
  size_t outstanding_ = 0;
  Operations operations_{*this};
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_RMA_H_
