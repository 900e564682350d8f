#include "engine/sends.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "engine/buffer_size.h"

namespace holdfast {

Result<SendOperation*> Sends::Create(PeerId peer, SendBuffers buffers, const SendOptions& options,
                                     Notify notify) {
  const Result<uint64_t> size = CheckedSize(buffers);
  if (!size.ok()) return size.status();
  const bool can_copy = copies_.HasRoom(*size);
  if (options.copy && !can_copy) return copies_.Refusal(*size);
  if (pool_.size() >= max_sends_) {
    return Status(StatusCode::kTryAgain, "too many sends are outstanding (Limits::operations)");
  }

  SendOperation& send = pool_.Create();
  send.peer = peer;
  send.notify = notify;
  send.header = {.tag = options.tag,
                 .size = *size,
                 .immediate = options.immediate.value_or(0),
                 .context = options.context,
                 .has_immediate = options.immediate.has_value(),
                 .wants_match = options.level == CompletionLevel::kMatched};
  send.payload.Assign(buffers.parts(), copies_.blocks());
  send.promised = options.level == CompletionLevel::kBuffered && can_copy;
  send.awaited = !send.promised && !send.header.wants_match;
  if (send.promised || options.copy) copies_.Make(send);
  if (send.promised) Report(send, {});
  return &send;
}

bool Sends::ReleaseBuffers(SendOperation& send) {
  // A payload that went unasked cannot be withdrawn. The peer's credit bounds those.
  send.promised = !send.header.announced || copies_.HasRoom(send.header.size);
  if (send.promised) {
    copies_.Make(send);
  } else {
    copies_.Release(send);
  }
  return send.promised;
}

void Sends::Report(SendOperation& send, const Status& status) {
  if (send.notify.sink == nullptr) return;
  const wire::MessageHeader& header = send.header;
  send.notify({.kind = Completion::Kind::kSend,
               .may_have_arrived = send.numbered,
               .status = status,
               .message = {.peer = send.peer,
                           .context = header.context,
                           .tag = header.tag,
                           .immediate = header.has_immediate ? std::optional(header.immediate)
                                                             : std::nullopt,
                           .size = header.size}});
}

void Sends::Finish(SendOperation& send, const Status& status) {
  if (status.ok()) {
    ++counters_.messages_sent;
  } else if (send.promised && broken_promises_++ == 0) {
    first_broken_promise_ = status;
  }
  Report(send, status);
  copies_.Release(send);
  pool_.Destroy(send);
}

Status Sends::BrokenPromises() const {
  if (broken_promises_ == 0) return {};
  return {first_broken_promise_.code(),
          absl::StrCat(
              "abandoned ", broken_promises_, " buffered message",
              broken_promises_ == 1 ? ": " : "s; the first: ", first_broken_promise_.message())};
}

}  // namespace holdfast
