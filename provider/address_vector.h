#ifndef HOLDFAST_PROVIDER_ADDRESS_VECTOR_H_
#define HOLDFAST_PROVIDER_ADDRESS_VECTOR_H_

#include <rdma/fi_domain.h>

#include <functional>
#include <optional>
#include <queue>
#include <vector>

#include "holdfast/address.h"
#include "provider/domain.h"
#include "provider/object.h"

namespace holdfast::provider {

// A fid_av. A fi_addr_t is an index, in a map as in a table, and the lowest free one is used next.
class AddressVector final : public Object<fid_av> {
 public:
  // An endpoint that is bound to the vector.
  class Follower {
   public:
    virtual void OnInserted(fi_addr_t index, const Address& address) = 0;
    virtual void OnRemoved(fi_addr_t index) = 0;

   protected:
    ~Follower() = default;
  };

  static int Open(fid_domain* domain, fi_av_attr* attributes, fid_av** out, void* context);

  Domain& domain() const { return *domain_; }

  // These need the domain's lock. A new follower is told of the addresses that are there already.
  void Add(Follower& follower);
  void Drop(Follower& follower) { std::erase(followers_, &follower); }
  fi_addr_t end() const { return addresses_.size(); }
  bool Holds(fi_addr_t index) const { return index < end() && addresses_[index]; }
  const Address& At(fi_addr_t held) const { return *addresses_[held]; }

 private:
  AddressVector(Domain& domain, void* context);

  int Insert(const void* names, size_t count, fi_addr_t* indexes, uint64_t flags, void* context);
  int InsertService(const char* node, const char* service, fi_addr_t* index, uint64_t flags,
                    void* context);
  int InsertEach(size_t count, fi_addr_t* indexes, uint64_t flags, void* context,
                 absl::FunctionRef<Result<Address>(size_t)> read);
  int Remove(fi_addr_t* indexes, size_t count, uint64_t flags);
  int Lookup(fi_addr_t index, void* name, size_t* size);
  fi_addr_t Store(const Address& address);

  Ref<Domain> domain_;
  std::vector<std::optional<Address>> addresses_;
  std::priority_queue<fi_addr_t, std::vector<fi_addr_t>, std::greater<>> free_;
  std::vector<Follower*> followers_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_ADDRESS_VECTOR_H_
