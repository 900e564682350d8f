#include "provider/address_vector.h"

#include <span>
#include <string>

#include "provider/address_set.h"
#include "provider/errors.h"
#include "provider/names.h"

namespace holdfast::provider {
namespace {

const char* Describe(fid_av* vector, const void* name, char* buffer, size_t* size) {
  const Result<Address> address = ObjectOf<AddressVector>(vector).domain().names().Read(name);
  const std::string text =
      "holdfast://" + (address.ok() ? address->locators.front().ToString() : "invalid");
  CopyText(text, buffer, *size);
  *size = text.size() + 1;
  return buffer;
}

}  // namespace

AddressVector::AddressVector(Domain& domain, void* context)
    : Object(FI_CLASS_AV, context), domain_(domain) {
  static fi_ops_av table{.size = sizeof table,
                         .insert = kCall<&AddressVector::Insert>,
                         .insertsvc = kCall<&AddressVector::InsertService>,
                         .insertsym = kNotImplemented,
                         .remove = kCall<&AddressVector::Remove>,
                         .lookup = kCall<&AddressVector::Lookup>,
                         .straddr = Describe,
                         .av_set = kGuarded<AddressSet::Open>};
  ops = &table;
}

int AddressVector::Open(fid_domain* domain, fi_av_attr* attributes, fid_av** out, void* context) {
  if (attributes == nullptr) return -FI_EINVAL;
  const bool shared = attributes->name != nullptr;
  if (shared || attributes->rx_ctx_bits != 0 || (attributes->flags & ~FI_SYMMETRIC) != 0) {
    return -FI_ENOSYS;
  }
  if (attributes->type == FI_AV_UNSPEC) attributes->type = FI_AV_TABLE;
  *out = new AddressVector(ObjectOf<Domain>(domain), context);
  return 0;
}

void AddressVector::Add(Follower& follower) {
  followers_.push_back(&follower);
  for (fi_addr_t index = 0; index < addresses_.size(); ++index) {
    if (Holds(index)) follower.OnInserted(index, *addresses_[index]);
  }
}

int AddressVector::Insert(const void* names, size_t count, fi_addr_t* indexes, uint64_t flags,
                          void* context) {
  const Names& format = domain_->names();
  return InsertEach(count, indexes, flags, context, [&](size_t place) {
    return format.Read(static_cast<const std::byte*>(names) + place * format.size());
  });
}

int AddressVector::InsertEach(size_t count, fi_addr_t* indexes, uint64_t flags, void* context,
                              absl::FunctionRef<Result<Address>(size_t)> read) {
  if ((flags & ~(FI_MORE | FI_SYNC_ERR)) != 0) return -FI_EBADFLAGS;
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  domain_->dispatcher().Drain();  // So that followers know which peers are lost.
  int inserted = 0;
  for (size_t i = 0; i < count; ++i) {
    const Result<Address> address = read(i);
    const fi_addr_t index = address.ok() ? Store(*address) : FI_ADDR_NOTAVAIL;
    if (address.ok()) ++inserted;
    if (!address.ok() && i == static_cast<size_t>(inserted))
      Complain(address.status());  // The first.
    if (indexes != nullptr) indexes[i] = index;
    if ((flags & FI_SYNC_ERR) != 0) static_cast<int*>(context)[i] = ErrorOf(address.status());
  }
  return inserted;
}

int AddressVector::InsertService(const char* node, const char* service, fi_addr_t* index,
                                 uint64_t flags, void* context) {
  if (node == nullptr || service == nullptr) return -FI_EINVAL;
  const Result<Address> address = ResolveService(node, service);
  if (!address.ok()) return Complain(address.status());
  if (!domain_->names().CanName(*address)) return -FI_EINVAL;
  return InsertEach(1, index, flags, context, [&](size_t /*place*/) { return Result(*address); });
}

fi_addr_t AddressVector::Store(const Address& address) {
  if (free_.empty()) {
    free_.push(addresses_.size());
    addresses_.emplace_back();
  }
  const fi_addr_t index = free_.top();
  free_.pop();
  addresses_[index] = address;
  for (Follower* follower : followers_) follower->OnInserted(index, address);
  return index;
}

int AddressVector::Remove(fi_addr_t* indexes, size_t count, uint64_t flags) {
  if (flags != 0) return -FI_EBADFLAGS;
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  int result = 0;
  for (const fi_addr_t index : std::span(indexes, count)) {
    if (!Holds(index)) {
      result = -FI_EINVAL;
      continue;
    }
    addresses_[index].reset();
    free_.push(index);
    for (Follower* follower : followers_) follower->OnRemoved(index);
  }
  return result;
}

int AddressVector::Lookup(fi_addr_t index, void* name, size_t* size) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  if (!Holds(index)) return -FI_EINVAL;
  domain_->names().Write(*addresses_[index], name, size);  // Here a short buffer is no error.
  return 0;
}

}  // namespace holdfast::provider
