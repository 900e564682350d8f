#include "provider/rma.h"

#include <algorithm>
#include <optional>

#include "provider/atomic_types.h"
#include "provider/errors.h"
#include "provider/parts.h"

namespace holdfast::provider {

template <typename Call>
ssize_t Rma::Post(fi_addr_t to, uint64_t key, uint64_t offset, void* context, uint64_t flags,
                  Call call) {
  const std::optional<PeerId> peer = peers_.Find(to);
  if (!peer || (flags & kUnsupportedFlags) != 0) return -FI_EINVAL;
  // They end without the help of any program, so room always comes.
  if (outstanding_ >= kMaxOperations) return -FI_EAGAIN;
  if ((flags & FI_FENCE) != 0) static_cast<void>(endpoint_.FenceAll(*peer));
  Operations::Operation& operation = operations_.Create(context, flags, nullptr);
  const Result<OperationId> id =
      call(Remote{*peer, RegionKey{key}, offset}, static_cast<Handler*>(&operation));
  if (id.ok())
    ++outstanding_;
  else
    operations_.Destroy(operation);
  return IsForgiven(id.status()) ? 0 : -ErrorOf(id.status());
}

ssize_t Rma::Transfer(const fi_msg_rma& message, uint64_t flags) {
  if (message.iov_count > kIovLimit || message.rma_iov_count != 1) return -FI_EINVAL;
  const std::span buffers(message.msg_iov, message.iov_count);
  const Parts<const std::byte> data(buffers);
  const fi_rma_iov& remote = *message.rma_iov;
  if (data.size() > remote.len) return -FI_EINVAL;
  const PutOptions options{ImmediateOf(message, flags), (flags & FI_INJECT) != 0};
  return Post(message.addr, remote.key, remote.addr, message.context, flags | FI_RMA,
              [&](const Remote& at, Handler* handler) {
                return (flags & FI_WRITE) != 0
                           ? endpoint_.PostPut(at, data.all(), options, handler)
                           : endpoint_.PostGet(at, Parts<std::byte>(buffers).all(), handler);
              });
}

ssize_t Rma::Apply(const AtomicCall& call, uint64_t flags) {
  const fi_msg_atomic& message = call.message;
  const std::optional<AtomicKind> kind = Translate(message.op, message.datatype, call.family);
  if (!kind) return -FI_EOPNOTSUPP;
  if (std::max({message.iov_count, call.results.size(), call.comparands.size()}) > kIovLimit ||
      message.rma_iov_count != 1)
    return -FI_EINVAL;
  const size_t size = SizeOf(kind->type);
  const Parts<const std::byte> operands(
      {message.msg_iov, kind->op == AtomicOp::kRead ? 0 : message.iov_count}, size);
  const Parts<const std::byte> comparands(call.comparands, size);
  const Parts<std::byte> results(call.results, size);
  const fi_rma_ioc& remote = *message.rma_iov;
  if (std::max(operands.size(), results.size()) / size > remote.count) return -FI_EINVAL;
  flags = (flags & ~(FI_READ | FI_WRITE)) | FI_ATOMIC | (call.family != 0 ? FI_READ : FI_WRITE);
  return Post(message.addr, remote.key, remote.addr, message.context, flags,
              [&](const Remote& at, Handler* handler) {
                return endpoint_.PostApply(at,
                                           {kind->op, kind->type, operands.all(), comparands.all(),
                                            results.all(), ImmediateOf(message, flags)},
                                           handler);
              });
}

void Rma::OnCompletion(Operations::Operation& operation, const Completion& completion) {
  if (!IsForgiven(completion.status)) Report(operation.context, operation.flags, completion);
  --outstanding_;
  operations_.Destroy(operation);
}

// It must not pass for a success, since a read has brought nothing. So it is never reported.
bool Rma::IsForgiven(const Status& status) const { return sends_.Forgives(ErrorOf(status)); }

void Rma::Report(void* context, uint64_t flags, const Completion& completion) const {
  const bool succeeded = completion.status.ok();
  if (const Ref<Counter>& counter = (flags & FI_READ) != 0 ? counters_.reads : counters_.writes)
    counter->Count(succeeded);
  // MPI libraries say no more than the error's number, if they read it at all.
  if (!succeeded && (sends_.selective || !sends_.queue)) Complain(completion.status);
  if (!succeeded || sends_.Wants(flags)) {
    Entry entry{
        {.op_context = context, .flags = flags & (FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE)}};
    entry.error = ErrorOf(completion.status);
    entry.fails_read = !succeeded && context == nullptr && sends_.selective;
    entry.cause = completion.status;
    sends_.Answer(std::move(entry));
  }
}

void Rma::OnRemote(const Completion& event) const {
  const bool wrote = event.kind == Completion::Kind::kRemoteWrite;
  if (const Ref<Counter>& counter = wrote ? counters_.remote_writes : counters_.remote_reads)
    counter->Count(/*succeeded=*/true);
  if (!event.message.immediate) return;
  receives_.Answer({{.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
                     .len = event.message.size,
                     .data = *event.message.immediate},
                    peers_.IndexOf(event.message.peer)});
}

}  // namespace holdfast::provider
