#include "provider/collective_calls.h"

#include "holdfast/limits.h"
#include "provider/endpoint.h"

namespace holdfast::provider {

namespace {

ssize_t Run(fid_ep* endpoint, const CollectiveCall& call) {
  return ObjectOf<Endpoint>(endpoint).Run(call);
}

ssize_t Barrier(fid_ep* endpoint, fi_addr_t group, uint64_t flags, void* context) {
  return Run(endpoint, {FI_BARRIER, group, context, flags});
}

ssize_t Broadcast(fid_ep* endpoint, void* buffer, size_t count, void* /*descriptor*/,
                  fi_addr_t group, fi_addr_t root, fi_datatype type, uint64_t flags,
                  void* context) {
  return Run(endpoint,
             {FI_BROADCAST, group, context, flags, nullptr, buffer, count, type, {}, root});
}

ssize_t Reduce(fid_ep* endpoint, const void* input, size_t count, void* /*descriptor*/,
               void* result, void* /*descriptor*/, fi_addr_t group, fi_addr_t root,
               fi_datatype type, fi_op op, uint64_t flags, void* context) {
  return Run(endpoint, {FI_REDUCE, group, context, flags, input, result, count, type, op, root});
}

ssize_t AllReduce(fid_ep* endpoint, const void* input, size_t count, void* /*descriptor*/,
                  void* result, void* /*descriptor*/, fi_addr_t group, fi_datatype type, fi_op op,
                  uint64_t flags, void* context) {
  return Run(endpoint, {FI_ALLREDUCE, group, context, flags, input, result, count, type, op});
}

ssize_t AllGather(fid_ep* endpoint, const void* input, size_t count, void* /*descriptor*/,
                  void* result, void* /*descriptor*/, fi_addr_t group, fi_datatype type,
                  uint64_t flags, void* context) {
  return Run(endpoint, {FI_ALLGATHER, group, context, flags, input, result, count, type});
}

template <fi_collective_op kKind>
ssize_t GatherOrScatter(fid_ep* endpoint, const void* input, size_t count, void* /*descriptor*/,
                        void* result, void* /*descriptor*/, fi_addr_t group, fi_addr_t root,
                        fi_datatype type, uint64_t flags, void* context) {
  return Run(endpoint, {kKind, group, context, flags, input, result, count, type, {}, root});
}

}  // namespace

void SetCollectiveCalls(fid_ep& endpoint) {
  static fi_ops_collective table{
      .size = sizeof table,
      .barrier = [](fid_ep* own, fi_addr_t group,
                    void* context) { return Barrier(own, group, 0, context); },
      .broadcast = Broadcast,
      .alltoall = kNotImplemented,
      .allreduce = AllReduce,
      .allgather = AllGather,
      .reduce_scatter = kNotImplemented,
      .reduce = Reduce,
      .scatter = GatherOrScatter<FI_SCATTER>,
      .gather = GatherOrScatter<FI_GATHER>,
      .msg = kNotImplemented,
      .barrier2 = Barrier};
  endpoint.collective = &table;
}

int QueryCollective(fid_domain* /*domain*/, fi_collective_op kind, fi_collective_attr* attributes,
                    uint64_t flags) {
  if (attributes == nullptr || attributes->mode != 0 || flags != 0) return -FI_EINVAL;
  const std::optional<AtomicKind> found =
      KindOfCollective(kind, attributes->op, attributes->datatype);
  if (!found) return -FI_EOPNOTSUPP;
  attributes->max_members = Limits().peers;
  attributes->datatype_attr = {.count = kMaxMessage / SizeOf(found->type) / Limits().peers,
                               .size = SizeOf(found->type)};
  return 0;
}

}  // namespace holdfast::provider
