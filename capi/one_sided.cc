// Regions, puts, gets and atomics.

#include "base/text.h"
#include "capi/handles.h"

namespace holdfast::capi {

static_assert(HOLDFAST_DIFFERENCE == static_cast<int>(AtomicOp::kDifference) &&
              HOLDFAST_UINT128 == static_cast<int>(AtomicType::kUint128));

namespace {

Remote RemoteOf(const holdfast_remote& place) {
  return {PeerId{place.peer}, RegionKey{place.key}, place.offset};
}

}  // namespace

extern "C" {

int holdfast_register(holdfast_endpoint* endpoint, void* memory, size_t size, int rights,
                      uint64_t* key) {
  return Guarded({endpoint, key}, [&] {
    if (rights <= 0 || rights > (HOLDFAST_READABLE | HOLDFAST_WRITABLE))
      return Invalid("the rights must be HOLDFAST_READABLE, HOLDFAST_WRITABLE or both");
    Result<Region> region = endpoint->domain.Register(
        memory, size, {(rights & HOLDFAST_READABLE) != 0, (rights & HOLDFAST_WRITABLE) != 0});
    if (!region.ok()) return region.status();
    *key = static_cast<uint64_t>(region->key());
    const std::lock_guard lock(endpoint->regions_mutex);
    endpoint->regions.emplace(*key, *std::move(region));
    return Status();
  });
}

int holdfast_deregister(holdfast_endpoint* endpoint, uint64_t key) {
  return Guarded({endpoint}, [&] {
    const std::lock_guard lock(endpoint->regions_mutex);
    return endpoint->regions.erase(key) > 0 ? Status() : Invalid("no region has that key");
  });
}

int holdfast_put(holdfast_endpoint* endpoint, const holdfast_remote* to, const void* data,
                 size_t size) {
  return Guarded({endpoint, to, UnlessEmpty(data, size)}, [&] {
    return endpoint->endpoint.Put(RemoteOf(*to), {data, size}).status;
  });
}

int holdfast_get(holdfast_endpoint* endpoint, const holdfast_remote* from, void* buffer,
                 size_t size) {
  return Guarded({endpoint, from, UnlessEmpty(buffer, size)}, [&] {
    return endpoint->endpoint.Get(RemoteOf(*from), {buffer, size}).status;
  });
}

int holdfast_post_put(holdfast_endpoint* endpoint, const holdfast_remote* to, const void* data,
                      size_t size, void* user_data, uint64_t* operation) {
  return Guarded({endpoint, to, UnlessEmpty(data, size)}, [&] {
    return Store(endpoint->endpoint.PostPut(RemoteOf(*to), {data, size}, {}, user_data), operation);
  });
}

int holdfast_post_get(holdfast_endpoint* endpoint, const holdfast_remote* from, void* buffer,
                      size_t size, void* user_data, uint64_t* operation) {
  return Guarded({endpoint, from, UnlessEmpty(buffer, size)}, [&] {
    return Store(endpoint->endpoint.PostGet(RemoteOf(*from), {buffer, size}, user_data), operation);
  });
}

int holdfast_fence(holdfast_endpoint* endpoint, uint64_t peer) {
  return Guarded({endpoint}, [&] { return endpoint->endpoint.Fence(PeerId{peer}); });
}

int holdfast_flush(holdfast_endpoint* endpoint, uint64_t peer) {
  return Guarded({endpoint}, [&] { return endpoint->endpoint.Flush(PeerId{peer}); });
}

int holdfast_apply(holdfast_endpoint* endpoint, const holdfast_remote* at, int op, int type,
                   const void* operands, const void* comparands, void* results, size_t size) {
  const void* const needed = op == HOLDFAST_READ ? results : operands;
  return Guarded({endpoint, at, UnlessEmpty(needed, size)}, [&] {
    if (op < 0 || op > HOLDFAST_DIFFERENCE || type < 0 || type > HOLDFAST_UINT128)
      return Invalid("an atomic needs a holdfast_op and a holdfast_type");
    const auto size_of = [&](const void* array) { return array != nullptr ? size : 0; };
    const Atomic atomic{static_cast<AtomicOp>(op),
                        static_cast<AtomicType>(type),
                        {operands, size_of(operands)},
                        {comparands, size_of(comparands)},
                        {results, size_of(results)}};
    return endpoint->endpoint.Apply(RemoteOf(*at), atomic).status;
  });
}

}  // extern "C"
}  // namespace holdfast::capi
