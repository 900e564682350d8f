// Messages and completions.

#include <chrono>

#include "base/text.h"
#include "capi/handles.h"

namespace holdfast::capi {

static_assert(HOLDFAST_MATCHED == static_cast<int>(CompletionLevel::kMatched) &&
              HOLDFAST_KIND_GET == static_cast<int>(Completion::Kind::kGet) &&
              HOLDFAST_KIND_REMOTE_WRITE == static_cast<int>(Completion::Kind::kRemoteWrite) &&
              HOLDFAST_KIND_PEER_LEFT == static_cast<int>(Completion::Kind::kPeerLeft));

namespace {

// A later release may give them a meaning.
Status CheckReserved(const holdfast_envelope& envelope) {
  return (envelope.reserved[0] | envelope.reserved[1]) == 0
             ? Status()
             : Invalid("the envelope's reserved words must be zero");
}

Result<Selector> SelectorOf(const holdfast_envelope* from) {
  if (from == nullptr) return Selector();
  if (Status clear = CheckReserved(*from); !clear.ok()) return clear;
  return Selector{PeerId{from->peer}, from->context, from->tag, from->ignore};
}

Result<SendOptions> OptionsOf(const holdfast_envelope& to) {
  if (Status clear = CheckReserved(to); !clear.ok()) return clear;
  if (to.level < HOLDFAST_BUFFERED || to.level > HOLDFAST_MATCHED)
    return Invalid("the envelope's level is no holdfast_level");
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
             .immediate = message.immediate.value_or(0),
             .key = static_cast<uint64_t>(completion.region),
             .offset = completion.offset,
             .context = message.context,
             .kind = static_cast<int32_t>(completion.kind),
             .code = static_cast<int32_t>(completion.status.code()),
             .may_have_arrived = completion.may_have_arrived ? 1 : 0,
             .has_immediate = message.immediate ? 1 : 0,
             .abandoned = completion.abandoned};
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
    const Result<Selector> selector = SelectorOf(from);
    if (!selector.ok()) return selector.status();
    return Tell(endpoint->endpoint.Receive({buffer, size}, *selector), done);
  });
}

int holdfast_claim(holdfast_endpoint* endpoint, const holdfast_envelope* from,
                   holdfast_completion* done) {
  return Guarded({endpoint, done}, [&] {
    const Result<Selector> selector = SelectorOf(from);
    return selector.ok() ? Tell(endpoint->endpoint.Claim(*selector), done) : selector.status();
  });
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
    const Result<Selector> selector = SelectorOf(from);
    if (!selector.ok()) return selector.status();
    return Store(endpoint->endpoint.PostReceive({buffer, size}, *selector, user_data), operation);
  });
}

int holdfast_cancel(holdfast_endpoint* endpoint, uint64_t operation) {
  return Guarded({endpoint}, [&] {
    return endpoint->endpoint.Cancel(OperationId{operation})
               ? HOLDFAST_OK
               : Fail(HOLDFAST_TOO_LATE,
                      "the operation has begun or ended, and cannot be cancelled");
  });
}

int holdfast_wait(holdfast_endpoint* endpoint, int64_t timeout_us, holdfast_completion* done) {
  return Guarded({endpoint, done}, [&]() -> int {
    const bool for_ever = timeout_us < 0 || timeout_us >= kForever / std::chrono::microseconds(1);
    Completion completion;
    if (endpoint->queue.Read({&completion, 1},
                             for_ever ? kForever : std::chrono::microseconds(timeout_us)) == 0)
      return Fail(HOLDFAST_TIMED_OUT, "nothing completed in time");
    CodeOf(Tell(completion, done));
    return HOLDFAST_OK;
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
