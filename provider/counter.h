#ifndef HOLDFAST_PROVIDER_COUNTER_H_
#define HOLDFAST_PROVIDER_COUNTER_H_

#include <rdma/fi_domain.h>

#include <cstdint>

#include "provider/domain.h"
#include "provider/object.h"
#include "provider/wait_object.h"

namespace holdfast::provider {

// A fid_cntr: how many operations have succeeded, and how many have failed.
class Counter final : public Object<fid_cntr> {
 public:
  static int Open(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** out, void* context);

  const Domain& domain() const { return *domain_; }
  int TryWait();

  // These need the domain's lock.
  void Count(bool succeeded);
  uint64_t changes() const { return changes_; }

 private:
  using Value = uint64_t Counter::*;

  Counter(Domain& domain, void* context);
  int Control(int command, void* argument) override {
    return wait_object_.Control(command, argument);
  }

  template <Value kValue>
  uint64_t Read();
  template <Value kValue, bool kAdd>
  int Change(uint64_t amount);
  int Wait(uint64_t threshold, int timeout_ms);
  void OnChanged();

  Ref<Domain> domain_;
  WaitObject wait_object_;
  uint64_t successes_ = 0;
  uint64_t failures_ = 0;
  uint64_t changes_ = 0;
  uint64_t changes_tried_ = 0;  // At the last TryWait().
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_COUNTER_H_
