#include "provider/poll_set.h"

#include <algorithm>
#include <utility>

namespace holdfast::provider {

PollSet::PollSet(Domain& domain) : Object(FI_CLASS_POLL, nullptr), domain_(domain) {
  static fi_ops_poll table{.size = sizeof table,
                           .poll = kCall<&PollSet::Poll>,
                           .poll_add = kCall<&PollSet::Add>,
                           .poll_del = kCall<&PollSet::Remove>};
  ops = &table;
}

int PollSet::Open(fid_domain* domain, fi_poll_attr* attributes, fid_poll** out) {
  if (attributes != nullptr && attributes->flags != 0) return -FI_EBADFLAGS;
  *out = new PollSet(ObjectOf<Domain>(domain));
  return 0;
}

int PollSet::Add(fid_t object, uint64_t /*flags*/) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  if (std::ranges::count(members_, object, &Member::handle) > 0) return -FI_EALREADY;
  Member member{.handle = object};
  const Domain* owner = nullptr;
  if (object->fclass == FI_CLASS_CQ) {
    member.queue = Ref(ObjectOf<CompletionQueue>(object));
    owner = &member.queue->domain();
  } else if (object->fclass == FI_CLASS_CNTR) {
    member.counter = Ref(ObjectOf<Counter>(object));
    owner = &member.counter->domain();
  }
  if (owner != &*domain_) return -FI_EINVAL;
  members_.push_back(std::move(member));
  return 0;
}

int PollSet::Remove(fid_t object, uint64_t /*flags*/) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  const auto is_it = [&](const Member& member) { return member.handle == object; };
  return std::erase_if(members_, is_it) > 0 ? 0 : -FI_ENOENT;
}

int PollSet::Poll(void** contexts, int count) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  domain_->dispatcher().Poll();
  int found = 0;
  for (size_t left = members_.size(); left > 0 && found < count; --left) {
    Member& member = members_.emplace_back(std::move(members_.front()));
    members_.pop_front();
    const uint64_t changes = member.counter ? member.counter->changes() : 0;
    const bool changed = std::exchange(member.changes_told, changes) != changes;
    if (changed || (member.queue && !member.queue->empty()))
      contexts[found++] = member.handle->context;
  }
  return found;
}

}  // namespace holdfast::provider
