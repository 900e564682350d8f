#ifndef HOLDFAST_PROVIDER_ADDRESS_SET_H_
#define HOLDFAST_PROVIDER_ADDRESS_SET_H_

#include <rdma/fi_collective.h>

#include <vector>

#include "provider/address_vector.h"
#include "provider/object.h"

namespace holdfast::provider {

// A fid_av_set: some of a vector's addresses, in order.
class AddressSet final : public Object<fid_av_set> {
 public:
  static int Open(fid_av* vector, fi_av_set_attr* attributes, fid_av_set** out, void* context);
  static const AddressSet& Of(const fid_av_set* set) {
    return *static_cast<const AddressSet*>(set);
  }

  const AddressVector& vector() const { return *vector_; }
  // It needs the domain's lock.
  const std::vector<fi_addr_t>& members() const { return members_; }

 private:
  AddressSet(AddressVector& vector, void* context);

  int Unite(const fid_av_set* other);
  int Intersect(const fid_av_set* other) { return Filter(Of(other), /*keep_shared=*/true); }
  int Subtract(const fid_av_set* other) { return Filter(Of(other), /*keep_shared=*/false); }
  int Filter(const AddressSet& other, bool keep_shared);
  int Insert(fi_addr_t index);
  int Remove(fi_addr_t index);
  Dispatcher::Lock Enter() const { return vector_->domain().dispatcher().Enter(); }

  Ref<AddressVector> vector_;
  std::vector<fi_addr_t> members_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_ADDRESS_SET_H_
