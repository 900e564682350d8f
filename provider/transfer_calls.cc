#include "provider/transfer_calls.h"

#include <rdma/fi_tagged.h>
#include <sys/uio.h>

#include "provider/endpoint.h"

namespace holdfast::provider {
namespace {

// libfabric has nine calls for tagged messages and nine for untagged ones. Each is one of these
// three with some arguments left out. `kKind` is FI_TAGGED or FI_MSG, and may add
// FI_REMOTE_CQ_DATA.

template <uint64_t kKind>
ssize_t ReceiveParts(fid_ep* handle, const iovec* parts, void** /*descriptors*/, size_t count,
                     fi_addr_t from, uint64_t tag, uint64_t ignore, void* context) {
  auto& endpoint = ObjectOf<Endpoint>(handle);
  // Multi-receive is for untagged messages alone.
  const uint64_t defaults = endpoint.receive_flags() & ~(kKind == FI_TAGGED ? FI_MULTI_RECV : 0);
  return endpoint.Run(&Messages::Receive, {parts, nullptr, count, from, tag, ignore, context},
                      kKind | defaults);
}

template <uint64_t kKind>
ssize_t SendParts(fid_ep* handle, const iovec* parts, size_t count, uint64_t data, fi_addr_t to,
                  uint64_t tag, void* context) {
  auto& endpoint = ObjectOf<Endpoint>(handle);
  return endpoint.Run(&Messages::Send, {parts, nullptr, count, to, tag, 0, context, data},
                      kKind | endpoint.send_flags());
}

template <uint64_t kKind>
ssize_t Inject(fid_ep* handle, const void* buffer, size_t size, uint64_t data, fi_addr_t to,
               uint64_t tag) {
  const iovec part{const_cast<void*>(buffer), size};
  return ObjectOf<Endpoint>(handle).Run(&Messages::Inject,
                                        {&part, nullptr, 1, to, tag, 0, nullptr, data}, kKind);
}

template <uint64_t kKind>
ssize_t ReceiveBuffer(fid_ep* handle, void* buffer, size_t size, void* /*descriptor*/,
                      fi_addr_t from, uint64_t tag, uint64_t ignore, void* context) {
  const iovec part{buffer, size};
  return ReceiveParts<kKind>(handle, &part, nullptr, 1, from, tag, ignore, context);
}

template <uint64_t kKind>
ssize_t SendBuffer(fid_ep* handle, const void* buffer, size_t size, void* /*descriptor*/,
                   uint64_t data, fi_addr_t to, uint64_t tag, void* context) {
  const iovec part{const_cast<void*>(buffer), size};
  ObjectOf<Endpoint>(handle).NoteSend(context, size);
  return SendParts<kKind>(handle, &part, 1, data, to, tag, context);
}

template <Endpoint::Transfer kTransfer>
ssize_t Tagged(fid_ep* handle, const fi_msg_tagged* message, uint64_t flags) {
  return ObjectOf<Endpoint>(handle).Run(kTransfer, *message, (flags & ~FI_MSG) | FI_TAGGED);
}

template <Endpoint::Transfer kTransfer>
ssize_t Untagged(fid_ep* handle, const fi_msg* message, uint64_t flags) {
  return ObjectOf<Endpoint>(handle).Run(kTransfer,
                                        {message->msg_iov, nullptr, message->iov_count,
                                         message->addr, 0, 0, message->context, message->data},
                                        (flags & ~FI_TAGGED) | FI_MSG);
}

fi_ops_tagged tagged_calls{
    .size = sizeof(fi_ops_tagged),
    .recv = ReceiveBuffer<FI_TAGGED>,
    .recvv = ReceiveParts<FI_TAGGED>,
    .recvmsg = Tagged<&Messages::Receive>,
    .send =
        [](fid_ep* ep, const void* buffer, size_t size, void*, fi_addr_t to, uint64_t tag,
           void* context) {
          return SendBuffer<FI_TAGGED>(ep, buffer, size, nullptr, 0, to, tag, context);
        },
    .sendv =
        [](fid_ep* ep, const iovec* parts, void**, size_t count, fi_addr_t to, uint64_t tag,
           void* context) { return SendParts<FI_TAGGED>(ep, parts, count, 0, to, tag, context); },
    .sendmsg = Tagged<&Messages::Send>,
    .inject = [](fid_ep* ep, const void* buffer, size_t size, fi_addr_t to,
                 uint64_t tag) { return Inject<FI_TAGGED>(ep, buffer, size, 0, to, tag); },
    .senddata = SendBuffer<FI_TAGGED | FI_REMOTE_CQ_DATA>,
    .injectdata = Inject<FI_TAGGED | FI_REMOTE_CQ_DATA>,
};

fi_ops_msg untagged_calls{
    .size = sizeof(fi_ops_msg),
    .recv =
        [](fid_ep* ep, void* buffer, size_t size, void*, fi_addr_t from, void* context) {
          return ReceiveBuffer<FI_MSG>(ep, buffer, size, nullptr, from, 0, 0, context);
        },
    .recvv =
        [](fid_ep* ep, const iovec* parts, void**, size_t count, fi_addr_t from, void* context) {
          return ReceiveParts<FI_MSG>(ep, parts, nullptr, count, from, 0, 0, context);
        },
    .recvmsg = Untagged<&Messages::Receive>,
    .send =
        [](fid_ep* ep, const void* buffer, size_t size, void*, fi_addr_t to, void* context) {
          return SendBuffer<FI_MSG>(ep, buffer, size, nullptr, 0, to, 0, context);
        },
    .sendv = [](fid_ep* ep, const iovec* parts, void**, size_t count, fi_addr_t to,
                void* context) { return SendParts<FI_MSG>(ep, parts, count, 0, to, 0, context); },
    .sendmsg = Untagged<&Messages::Send>,
    .inject = [](fid_ep* ep, const void* buffer, size_t size,
                 fi_addr_t to) { return Inject<FI_MSG>(ep, buffer, size, 0, to, 0); },
    .senddata =
        [](fid_ep* ep, const void* buffer, size_t size, void*, uint64_t data, fi_addr_t to,
           void* context) {
          return SendBuffer<FI_MSG | FI_REMOTE_CQ_DATA>(ep, buffer, size, nullptr, data, to, 0,
                                                        context);
        },
    .injectdata =
        [](fid_ep* ep, const void* buffer, size_t size, uint64_t data, fi_addr_t to) {
          return Inject<FI_MSG | FI_REMOTE_CQ_DATA>(ep, buffer, size, data, to, 0);
        },
};

}  // namespace

void SetTransferCalls(fid_ep& endpoint) {
  endpoint.msg = &untagged_calls;
  endpoint.tagged = &tagged_calls;
}

}  // namespace holdfast::provider
