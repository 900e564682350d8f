#include "engine/sends.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "engine/buffer_size.h"
#include "engine/event_log.h"
#include "engine/operation_limit.h"

namespace holdfast {

Result<SendOperation*> Sends::Create(PeerId peer, bool to_self, SendBuffers buffers,
                                     const SendOptions& options, Notify notify) {
  const Result<uint64_t> size = CheckedSize(buffers);
  if (!size.ok()) return size.status();
  const bool at_limit = pool_.size() >= max_sends_;
  const bool is_short = *size <= kMaxShortMessage;
  const bool can_copy = !at_limit && (to_self ? is_short : copies_.HasRoom(*size));
  if (options.copy && !is_short) return copies_.Refusal(*size);
  if (at_limit && !notify.blocks_caller()) return AtOperationLimit("sends are outstanding");
  if (options.copy && !can_copy && !notify.blocks_caller()) return copies_.Refusal(*size);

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
  if (send.promised || (options.copy && can_copy)) {
    if (!to_self || !copies_.MakeOutsideLimit(send)) copies_.Make(send);
  }
  if (send.promised) Report(send, {});
  if (to_self && send.awaited) own_.push_back(IdOf(send));
  return &send;
}

void Sends::CompleteOwn() {
  for (const OperationId id : own_) {
    SendOperation* send = Find(id);
    if (send == nullptr || send->withdrawn || (!send->copy && !copies_.MakeOutsideLimit(*send)))
      continue;
    send->promised = true;
    Report(*send, {});
  }
  own_.clear();
}

void Sends::NoteWithdrawn(SendOperation& send) {
  log_.OnSendGivenUp(
      send.Info(),
      "its request was destroyed, or its endpoint ended without Close(), before it completed");
}

bool Sends::ReleaseBuffers(SendOperation& send) {
  // A payload that went unasked cannot be withdrawn. The peer's credit bounds those.
  send.promised = !send.header.announced || copies_.HasRoom(send.header.size);
  if (send.promised) {
    copies_.Make(send);
  } else {
    copies_.Release(send);
    NoteWithdrawn(send);
  }
  return send.promised;
}

void Sends::Report(SendOperation& send, const Status& status) {
  if (send.notify.sink == nullptr) return;
  send.notify({.kind = Completion::Kind::kSend,
               .may_have_arrived = send.numbered,
               .status = status,
               .message = send.Info()});
}

void Sends::Finish(SendOperation& send, const Status& status) {
  if (status.ok()) {
    ++counters_.messages_sent;
  } else if (send.promised && broken_promises_++ == 0) {
    first_broken_promise_ = status;
  }
  // One that was withdrawn has been logged already.
  if (!status.ok() && (send.promised || (closing_ && send.notify.sink != nullptr)))
    log_.OnSendGivenUp(send.Info(), status.message());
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
