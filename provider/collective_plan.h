#ifndef HOLDFAST_PROVIDER_COLLECTIVE_PLAN_H_
#define HOLDFAST_PROVIDER_COLLECTIVE_PLAN_H_

#include <rdma/fi_collective.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "provider/atomic_types.h"

namespace holdfast::provider {

// The arguments of any collective. `count` is of one member's part.
struct CollectiveCall {
  fi_collective_op kind = FI_BARRIER;
  fi_addr_t group = 0;
  void* context = nullptr;
  uint64_t flags = 0;
  const void* input = nullptr;
  void* result = nullptr;  // A broadcast has only this.
  size_t count = 0;
  fi_datatype type = FI_UINT8;
  fi_op op = FI_ATOMIC_WRITE;
  std::optional<fi_addr_t> root;
};

// How a collective treats its elements. Nothing if there is no such collective here.
std::optional<AtomicKind> KindOfCollective(fi_collective_op kind, fi_op op, fi_datatype type);

// What one member sends and receives in one collective, step by step. Reductions and broadcasts
// follow a binomial tree, so every member gets the same bits. No member sends twice to another.
class CollectivePlan {
 public:
  struct Transfer {
    size_t member;
    bool send;
    std::span<std::byte> bytes;
  };
  // Its transfers may run together. If it `combines`, what they brought is then added in.
  struct Step {
    std::vector<Transfer> transfers;
    bool combines = false;
  };
  // Places in the group.
  struct Places {
    size_t members;
    size_t own;
    size_t root;
  };

  CollectivePlan(const CollectiveCall& call, AtomicKind kind, Places places);
  CollectivePlan(const CollectivePlan&) = delete;
  CollectivePlan& operator=(const CollectivePlan&) = delete;

  // Concludes the last step, and gives the next. Null at the end.
  const Step* Next();

 private:
  using Bytes = std::span<std::byte>;

  void Reduce(Bytes input, Bytes sum);
  void Broadcast(Bytes bytes);
  // Between each member's `part` and its place in the root's `whole`.
  void Exchange(Bytes part, std::byte* whole, bool towards_root);
  // The tree numbers its members from the root.
  size_t own_number() const {
    return (places_.own + places_.members - places_.root) % places_.members;
  }
  size_t MemberAt(size_t number) const { return (number + places_.root) % places_.members; }

  AtomicKind kind_;
  Places places_;
  std::vector<Step> steps_;
  size_t next_ = 0;
  Bytes sum_;
  std::vector<std::byte> own_sum_;
  std::vector<std::byte> addend_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_COLLECTIVE_PLAN_H_
