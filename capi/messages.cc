// Messages and completions.

#include <chrono>

#include "capi/handles.h"

namespace holdfast::capi {

static_assert(HOLDFAST_MATCHED == static_cast<int>(CompletionLevel::kMatched) &&
              HOLDFAST_GET == static_cast<int>(Completion::Kind::kGet) &&
              HOLDFAST_REMOTE_WRITE == static_cast<int>(Completion::Kind::kRemoteWrite) &&
              HOLDFAST_PEER_LEFT == static_cast<int>(Completion::Kind::kPeerLeft));

namespace {

Selector SelectorOf(const holdfast_envelope* from) {
  return from == nullptr ? Selector()
                         : Selector{PeerId{from->peer}, from->context, from->tag, from->ignore};
}

Result<SendOptions> OptionsOf(const holdfast_envelope& to) {
  if (to.level < HOLDFAST_BUFFERED || to.level > HOLDFAST_MATCHED)
    return Status(StatusCode::kInvalidArgument, "the envelope's level is no holdfast_level");
  return SendOptions{
      .context = to.context, .tag = to.tag, .level = static_cast<CompletionLevel>(to.level)};
}

Status Tell(const Completion& completion, holdfast_completion* done) {
  const MessageInfo& message = completion.message;
  if (done != nullptr) {
    *done = {.user_data = completion.user_data,
             .peer = static_cast<uint64_t>(message.peer),
             .tag = message.tag,
             .size = message.size,
             .received = completion.received,
             .claim = static_cast<uint64_t>(message.claim),
             .context = message.context,
             .kind = static_cast<int32_t>(completion.kind),
             .code = static_cast<int32_t>(completion.status.code()),
             .may_have_arrived = completion.may_have_arrived ? 1 : 0};
  }
  return completion.status;
}

}  // namespace

extern "C" {

int holdfast_send(holdfast_endpoint* endpoint, const holdfast_envelope* to, const void* message,
                  size_t size) {
  return Guarded({endpoint, to, UnlessEmpty(message, size)}, [&] {
    const Result<SendOptions> options = OptionsOf(*to);
    return options.ok()
               ? endpoint->endpoint.Send(PeerId{to->peer}, {message, size}, *options).status
               : options.status();
  });
}

int holdfast_receive(holdfast_endpoint* endpoint, const holdfast_envelope* from, void* buffer,
                     size_t size, holdfast_completion* done) {
  return Guarded({endpoint, UnlessEmpty(buffer, size)}, [&] {
    return Tell(endpoint->endpoint.Receive({buffer, size}, SelectorOf(from)), done);
  });
}

int holdfast_claim(holdfast_endpoint* endpoint, const holdfast_envelope* from,
                   holdfast_completion* done) {
  return Guarded({endpoint, done},
                 [&] { return Tell(endpoint->endpoint.Claim(SelectorOf(from)), done); });
}

int holdfast_receive_claimed(holdfast_endpoint* endpoint, uint64_t claim, void* buffer,
                             size_t size) {
  return Guarded({endpoint, UnlessEmpty(buffer, size)}, [&] {
    return endpoint->endpoint.ReceiveClaimed({buffer, size}, MessageId{claim}).status;
  });
}

int holdfast_post_send(holdfast_endpoint* endpoint, const holdfast_envelope* to,
                       const void* message, size_t size, void* user_data, uint64_t* operation) {
  return Guarded({endpoint, to, UnlessEmpty(message, size)}, [&] {
    const Result<SendOptions> options = OptionsOf(*to);
    if (!options.ok()) return options.status();
    return Store(
        endpoint->endpoint.PostSend(PeerId{to->peer}, {message, size}, *options, user_data),
        operation);
  });
}

int holdfast_post_receive(holdfast_endpoint* endpoint, const holdfast_envelope* from, void* buffer,
                          size_t size, void* user_data, uint64_t* operation) {
  return Guarded({endpoint, UnlessEmpty(buffer, size)}, [&] {
    return Store(endpoint->endpoint.PostReceive({buffer, size}, SelectorOf(from), user_data),
                 operation);
  });
}

int holdfast_cancel(holdfast_endpoint* endpoint, uint64_t operation) {
  return Guarded({endpoint}, [&] {
    return endpoint->endpoint.Cancel(OperationId{operation})
               ? Status()
               : Status(StatusCode::kInvalidArgument,
                        "the operation has begun or ended, and cannot be cancelled");
  });
}

int holdfast_wait(holdfast_endpoint* endpoint, int64_t timeout_us, holdfast_completion* done) {
  return Guarded({endpoint, done}, [&] {
    const bool for_ever = timeout_us < 0 || timeout_us >= kForever / std::chrono::microseconds(1);
    Completion completion;
    if (endpoint->queue.Read({&completion, 1},
                             for_ever ? kForever : std::chrono::microseconds(timeout_us)) == 0)
      return Status(StatusCode::kTimedOut, "nothing completed in time");
    if (const Status status = Tell(completion, done); !status.ok())
      Fail(done->code, status.message().c_str());
    return Status();
  });
}

int holdfast_descriptor(holdfast_endpoint* endpoint, int* descriptor) {
  return Guarded({endpoint, descriptor}, [&] {
    const Result<int> readable = endpoint->queue.Descriptor();
    *descriptor = readable.ok() ? *readable : -1;
    return readable.status();
  });
}

}  // extern "C"
}  // namespace holdfast::capi
