#include "provider/rma_calls.h"

#include <array>
#include <optional>

#include "provider/atomic_types.h"
#include "provider/endpoint.h"
#include "provider/info.h"
#include "provider/rma.h"

namespace holdfast::provider {

namespace {

// Each of libfabric's calls is one of the general ones with some arguments left out.

constexpr uint64_t kInject = FI_INJECT | kSilent;

uint64_t DefaultFlags(fid_ep* handle) { return ObjectOf<Endpoint>(handle).send_flags(); }

template <uint64_t kDirection>
ssize_t Rma(fid_ep* handle, const fi_msg_rma* message, uint64_t flags) {
  return ObjectOf<Endpoint>(handle).Run(&Rma::Transfer, *message,
                                        (flags & ~(FI_READ | FI_WRITE)) | kDirection);
}

template <uint64_t kFlags>
ssize_t RmaParts(fid_ep* handle, std::span<const iovec> parts, uint64_t data, fi_addr_t peer,
                 uint64_t offset, uint64_t key, void* context) {
  const fi_rma_iov remote{offset, SIZE_MAX, key};
  const fi_msg_rma message{parts.data(), nullptr, parts.size(), peer, &remote, 1, context, data};
  return Rma<kFlags>(handle, &message, DefaultFlags(handle));
}

template <uint64_t kFlags>
ssize_t RmaBuffer(fid_ep* handle, const void* buffer, size_t size, void* /*descriptor*/,
                  uint64_t data, fi_addr_t peer, uint64_t offset, uint64_t key, void* context) {
  const iovec part{const_cast<void*>(buffer), size};
  return RmaParts<kFlags>(handle, {&part, 1}, data, peer, offset, key, context);
}

template <uint64_t kFlags>
constexpr auto kBuffer = [](fid_ep* handle, auto* buffer, size_t size, void*, auto... target) {
  return RmaBuffer<kFlags>(handle, buffer, size, nullptr, 0, target...);
};

template <uint64_t kFlags>
constexpr auto kParts =
    [](fid_ep* handle, const iovec* parts, void**, size_t count, auto... target) {
      return RmaParts<kFlags>(handle, {parts, count}, 0, target...);
    };

fi_ops_rma rma_calls{
    .size = sizeof(fi_ops_rma),
    .read = kBuffer<FI_READ>,
    .readv = kParts<FI_READ>,
    .readmsg = Rma<FI_READ>,
    .write = kBuffer<FI_WRITE>,
    .writev = kParts<FI_WRITE>,
    .writemsg = Rma<FI_WRITE>,
    .inject =
        [](fid_ep* handle, const void* buffer, size_t size, auto... target) {
          return RmaBuffer<FI_WRITE | kInject>(handle, buffer, size, nullptr, 0, target...,
                                               nullptr);
        },
    .writedata = RmaBuffer<FI_WRITE | FI_REMOTE_CQ_DATA>,
    .injectdata =
        [](fid_ep* handle, const void* buffer, size_t size, auto... data_and_target) {
          return RmaBuffer<FI_WRITE | FI_REMOTE_CQ_DATA | kInject>(handle, buffer, size, nullptr,
                                                                   data_and_target..., nullptr);
        },
};

using Arrays = std::span<const fi_ioc>;

ssize_t Apply(fid_ep* handle, const AtomicCall& call, uint64_t flags) {
  return ObjectOf<Endpoint>(handle).Run(&Rma::Apply, call, flags);
}

template <uint64_t kFamily, uint64_t kFlags = 0>
ssize_t AtomicParts(fid_ep* handle, Arrays operands, Arrays results, Arrays comparands,
                    fi_addr_t peer, uint64_t offset, uint64_t key, fi_datatype type, fi_op op,
                    void* context) {
  const fi_rma_ioc remote{offset, SIZE_MAX, key};
  return Apply(handle,
               {{operands.data(), nullptr, operands.size(), peer, &remote, 1, type, op, context},
                kFamily,
                results,
                comparands},
               DefaultFlags(handle) | kFlags);
}

template <uint64_t kFamily, uint64_t kFlags = 0>
ssize_t AtomicArray(fid_ep* handle, size_t count, const void* operands, void* results,
                    const void* comparands, auto... target) {
  const std::array<fi_ioc, 3> arrays{{{const_cast<void*>(operands), count},
                                      {results, count},
                                      {const_cast<void*>(comparands), count}}};
  return AtomicParts<kFamily, kFlags>(handle, {&arrays[0], 1}, {&arrays[1], kFamily != 0 ? 1U : 0},
                                      {&arrays[2], kFamily == FI_COMPARE_ATOMIC ? 1U : 0},
                                      target...);
}

template <uint64_t kFamily>
int Valid(fid_ep* /*handle*/, fi_datatype type, fi_op op, size_t* count) {
  fi_atomic_attr attributes{};
  const int result = QueryAtomic(nullptr, type, op, &attributes, kFamily);
  if (result == 0 && count != nullptr) *count = attributes.count;
  return result;
}

fi_ops_atomic atomic_calls{
    .size = sizeof(fi_ops_atomic),
    .write =
        [](fid_ep* ep, const void* operands, size_t count, void*, auto... target) {
          return AtomicArray<0>(ep, count, operands, nullptr, nullptr, target...);
        },
    .writev =
        [](fid_ep* ep, const fi_ioc* operands, void**, size_t count, auto... target) {
          return AtomicParts<0>(ep, {operands, count}, {}, {}, target...);
        },
    .writemsg = [](fid_ep* ep, const fi_msg_atomic* message,
                   uint64_t flags) { return Apply(ep, {*message}, flags); },
    .inject =
        [](fid_ep* ep, const void* operands, size_t count, auto... target) {
          return AtomicArray<0, kInject>(ep, count, operands, nullptr, nullptr, target..., nullptr);
        },
    .readwrite =
        [](fid_ep* ep, const void* operands, size_t count, void*, void* results, void*,
           auto... target) {
          return AtomicArray<FI_FETCH_ATOMIC>(ep, count, operands, results, nullptr, target...);
        },
    .readwritev =
        [](fid_ep* ep, const fi_ioc* operands, void**, size_t count, fi_ioc* results, void**,
           size_t result_count, auto... target) {
          return AtomicParts<FI_FETCH_ATOMIC>(ep, {operands, count}, {results, result_count}, {},
                                              target...);
        },
    .readwritemsg =
        [](fid_ep* ep, const fi_msg_atomic* message, fi_ioc* results, void**, size_t result_count,
           uint64_t flags) {
          return Apply(ep, {*message, FI_FETCH_ATOMIC, {results, result_count}}, flags);
        },
    .compwrite =
        [](fid_ep* ep, const void* operands, size_t count, void*, const void* comparands, void*,
           void* results, void*, auto... target) {
          return AtomicArray<FI_COMPARE_ATOMIC>(ep, count, operands, results, comparands,
                                                target...);
        },
    .compwritev =
        [](fid_ep* ep, const fi_ioc* operands, void**, size_t count, const fi_ioc* comparands,
           void**, size_t comparand_count, fi_ioc* results, void**, size_t result_count,
           auto... target) {
          return AtomicParts<FI_COMPARE_ATOMIC>(ep, {operands, count}, {results, result_count},
                                                {comparands, comparand_count}, target...);
        },
    .compwritemsg =
        [](fid_ep* ep, const fi_msg_atomic* message, const fi_ioc* comparands, void**,
           size_t comparand_count, fi_ioc* results, void**, size_t result_count, uint64_t flags) {
          return Apply(
              ep,
              {*message, FI_COMPARE_ATOMIC, {results, result_count}, {comparands, comparand_count}},
              flags);
        },
    .writevalid = Valid<0>,
    .readwritevalid = Valid<FI_FETCH_ATOMIC>,
    .compwritevalid = Valid<FI_COMPARE_ATOMIC>,
};

}  // namespace

void SetRmaCalls(fid_ep& endpoint) {
  endpoint.rma = &rma_calls;
  endpoint.atomic = &atomic_calls;
}

}  // namespace holdfast::provider
