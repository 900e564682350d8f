#include "provider/collective_plan.h"

#include <bit>
#include <cstring>

#include "base/atomics.h"

namespace holdfast::provider {

namespace {

void Copy(std::span<const std::byte> from, std::span<std::byte> to) {
  if (!from.empty()) std::memmove(to.data(), from.data(), from.size());
}

}  // namespace

std::optional<AtomicKind> KindOfCollective(fi_collective_op kind, fi_op op, fi_datatype type) {
  switch (kind) {
    case FI_BARRIER:
      return AtomicKind{AtomicOp::kWrite, AtomicType::kUint8};
    case FI_REDUCE:
    case FI_ALLREDUCE:
      return op <= FI_BXOR ? Translate(op, type, 0) : std::nullopt;
    case FI_BROADCAST:
    case FI_GATHER:
    case FI_ALLGATHER:
    case FI_SCATTER:
      return Translate(FI_ATOMIC_WRITE, type, 0);
    default:
      return std::nullopt;
  }
}

CollectivePlan::CollectivePlan(const CollectiveCall& call, AtomicKind kind, Places places)
    : kind_(kind), places_(places) {
  const size_t size = call.count * SizeOf(kind.type);
  // The input is only ever read.
  auto* const input = static_cast<std::byte*>(const_cast<void*>(call.input));
  auto* const result = static_cast<std::byte*>(call.result);
  switch (call.kind) {
    case FI_REDUCE:
      if (places.own != places.root) own_sum_.resize(size);
      Reduce({input, size}, places.own == places.root ? Bytes(result, size) : own_sum_);
      break;
    case FI_BROADCAST:
      Broadcast({result, size});
      break;
    case FI_GATHER:
    case FI_ALLGATHER:
      Exchange({input, size}, result, /*towards_root=*/true);
      if (call.kind == FI_ALLGATHER) Broadcast({result, size * places.members});
      break;
    case FI_SCATTER:
      Exchange({result, size}, input, /*towards_root=*/false);
      break;
    default:  // A barrier is an allreduce of nothing.
      Reduce({input, size}, {result, size});
      Broadcast({result, size});
  }
}

void CollectivePlan::Reduce(Bytes input, Bytes sum) {
  Copy(input, sum_ = sum);
  const size_t own = own_number();
  for (size_t bit = 1; bit < places_.members; bit *= 2) {
    if ((own & bit) != 0) return steps_.push_back({{{MemberAt(own - bit), /*send=*/true, sum}}});
    if (own + bit >= places_.members) continue;
    addend_.resize(sum.size());
    steps_.push_back({{{MemberAt(own + bit), /*send=*/false, addend_}}, /*combines=*/true});
  }
}

void CollectivePlan::Broadcast(Bytes bytes) {
  const size_t own = own_number();
  const size_t lowest = own == 0 ? std::bit_ceil(places_.members) : own & -own;
  if (own != 0) steps_.push_back({{{MemberAt(own - lowest), /*send=*/false, bytes}}});
  Step& onward = steps_.emplace_back();
  for (size_t bit = lowest / 2; bit > 0; bit /= 2) {
    if (own + bit < places_.members)
      onward.transfers.push_back({MemberAt(own + bit), /*send=*/true, bytes});
  }
}

void CollectivePlan::Exchange(Bytes part, std::byte* whole, bool towards_root) {
  Step& step = steps_.emplace_back();
  if (places_.own != places_.root)
    return step.transfers.push_back({places_.root, /*send=*/towards_root, part});
  for (size_t member = 0; member < places_.members; ++member) {
    const Bytes place(whole + member * part.size(), part.size());
    if (member != places_.own) {
      step.transfers.push_back({member, /*send=*/!towards_root, place});
    } else {
      towards_root ? Copy(part, place) : Copy(place, part);
    }
  }
}

const CollectivePlan::Step* CollectivePlan::Next() {
  if (next_ > 0 && steps_[next_ - 1].combines)
    ApplyAtomic(kind_.op, kind_.type, sum_, addend_.data());
  return next_ < steps_.size() ? &steps_[next_++] : nullptr;
}

}  // namespace holdfast::provider
