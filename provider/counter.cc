#include "provider/counter.h"

#include <memory>
#include <utility>

namespace holdfast::provider {

template <Counter::Value kValue>
uint64_t Counter::Read() {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  domain_->dispatcher().Poll();
  return this->*kValue;
}

template <Counter::Value kValue, bool kAdd>
int Counter::Change(uint64_t amount) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  this->*kValue = kAdd ? this->*kValue + amount : amount;
  OnChanged();
  return 0;
}

Counter::Counter(Domain& domain, void* context) : Object(FI_CLASS_CNTR, context), domain_(domain) {
  static fi_ops_cntr table{.size = sizeof table,
                           .read = kCall<&Counter::Read<&Counter::successes_>>,
                           .readerr = kCall<&Counter::Read<&Counter::failures_>>,
                           .add = kCall<&Counter::Change<&Counter::successes_, true>>,
                           .set = kCall<&Counter::Change<&Counter::successes_, false>>,
                           .wait = kCall<&Counter::Wait>,
                           .adderr = kCall<&Counter::Change<&Counter::failures_, true>>,
                           .seterr = kCall<&Counter::Change<&Counter::failures_, false>>};
  ops = &table;
}

int Counter::Open(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** out, void* context) {
  const fi_cntr_attr wanted = attributes != nullptr ? *attributes : fi_cntr_attr{};
  if (wanted.events != FI_CNTR_EVENTS_COMP) return -FI_ENOSYS;
  if (wanted.flags != 0) return -FI_EINVAL;
  std::unique_ptr<Counter> counter(new Counter(ObjectOf<Domain>(domain), context));
  const int result = counter->domain_->OpenWaitObject(wanted.wait_obj, counter->wait_object_);
  if (result == 0) *out = counter.release();
  return result;
}

void Counter::Count(bool succeeded) {
  ++(succeeded ? successes_ : failures_);
  OnChanged();
}

void Counter::OnChanged() {
  ++changes_;
  wait_object_.Raise();
  domain_->dispatcher().Notify();
}

int Counter::Wait(uint64_t threshold, int timeout_ms) {
  Dispatcher::Lock lock = domain_->dispatcher().Enter();
  const auto done = [&, before = failures_] {
    return successes_ >= threshold || failures_ != before;
  };
  if (!domain_->dispatcher().WaitUntil(lock, timeout_ms, done)) return -FI_ETIMEDOUT;
  return successes_ >= threshold ? 0 : -FI_EAVAIL;
}

int Counter::TryWait() {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  domain_->dispatcher().Poll();
  wait_object_.Lower();
  return std::exchange(changes_tried_, changes_) != changes_ ? -FI_EAGAIN : 0;
}

}  // namespace holdfast::provider
