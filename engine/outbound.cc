#include "engine/outbound.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace holdfast {
namespace {

using Type = wire::Control::Type;

}  // namespace

void Outbound::Post(SendOperation& send) {
  unstarted_.PushBack(send);
  ++live_sends_;
}

SendOperation* Outbound::TakeUnstarted() {
  SendOperation* send = unstarted_.PopFront();
  if (send != nullptr) --live_sends_;
  return send;
}

void Outbound::StartSends(SendQueue& queue, uint64_t oldest_access, Time now) {
  for (; !unstarted_.empty() && header_credit_ > 0 && queue.HasRoom(); --header_credit_) {
    if (unstarted_.front()->not_before > now || unstarted_.front()->fence > oldest_access) return;
    SendOperation& send = *unstarted_.PopFront();
    wire::MessageHeader& header = send.header;
    header.sequence = sequences_.Take(header.context);
    header.announced = !send.is_short() || PayloadCost(header.size) > byte_credit_;
    if (!header.announced) byte_credit_ -= PayloadCost(header.size);
    queue.Add(send);
    if (header.announced && send.is_short()) ++unfetched_;
    started_.PushBack(send);
    if (header.announced || header.wants_match) answerable_.emplace(send.number, &send);
  }
}

void Outbound::OnDelivered(SendOperation& send) {
  send.delivered = true;
  FinishIfSettled(send);
}

FrameFate Outbound::OnControl(const wire::Control& control, SendQueue& queue) {
  switch (control.type) {
    case Type::kPull:
      return OnPull(control, queue);
    case Type::kMatched:
    case Type::kDeclined:
      OnAnswer(control, queue);
      break;
    case Type::kGrantBytes:
      byte_credit_ += control.amount;
      break;
    case Type::kGrantHeaders:
      header_credit_ += control.amount;
      break;
    case Type::kRecall:
      queue.Add({.type = Type::kYield, .amount = std::exchange(byte_credit_, 0)});
      break;
    default:
      return FrameFate::kViolation;
  }
  return FrameFate::kKept;
}

FrameFate Outbound::OnPull(const wire::Control& pull, SendQueue& queue) {
  const auto found = answerable_.find(pull.subject);
  SendOperation* send = found == answerable_.end() ? nullptr : found->second;
  if (send != nullptr &&
      (!send->header.announced || send->pulled || pull.amount > send->header.size)) {
    return FrameFate::kViolation;
  }
  // A send can be gone because the peer declined it, and that overtook the pull.
  if (send == nullptr && declined_unpulled_-- == 0) return FrameFate::kViolation;
  const bool available = send != nullptr && !send->withdrawn;
  if (!available && pull.amount > 0) queue.Add({Type::kWithdrawn, pull.subject});
  if (send == nullptr) return FrameFate::kKept;

  send->pulled = true;
  if (send->is_short()) --unfetched_;
  if (available && pull.amount > 0) {
    queue.AddPulled(*send, pull.amount);
  } else {
    queue.Forget(*send);
    send->delivered = true;
    FinishIfSettled(*send);
  }
  return FrameFate::kKept;
}

void Outbound::OnAnswer(const wire::Control& answer, SendQueue& queue) {
  const auto found = answerable_.find(answer.subject);
  if (found == answerable_.end()) return;
  SendOperation& send = *found->second;
  send.answered = true;
  send.declined = answer.type == Type::kDeclined;
  if (send.declined && send.header.announced && !send.pulled) {
    ++declined_unpulled_;
    queue.Forget(send);
    send.delivered = true;
  }
  FinishIfSettled(send);
}

void Outbound::FinishIfSettled(SendOperation& send) {
  if (!send.delivered || (send.header.wants_match && !send.answered)) return;
  if (!send.declined && !send.withdrawn) return Finish(send, {});
  Finish(send, {StatusCode::kCancelled,
                "the peer closed, released the context or gave up its claim, without receiving the "
                "message"});
}

void Outbound::Finish(SendOperation& send, const Status& status) {
  if (send.numbered && (send.header.announced || send.header.wants_match)) {
    answerable_.erase(send.number);
  }
  if (send.header.announced && send.is_short() && !send.pulled) --unfetched_;
  if (!send.withdrawn) --live_sends_;
  sends_.Finish(send, status);
}

void Outbound::Cancel(SendOperation& send, const Status& status) { Finish(send, status); }

void Outbound::Detach(SendOperation& send, SendQueue& queue) {
  send.notify = {};
  if (send.withdrawn || sends_.ReleaseBuffers(send)) return;
  send.withdrawn = true;
  --live_sends_;
  if (!send.pulled || send.delivered || send.unacked_bytes == 0) return;
  queue.Forget(send);
  queue.Add({Type::kWithdrawn, send.number});
  send.delivered = true;
  FinishIfSettled(send);
}

uint32_t Outbound::FailAll(const Status& cause) {
  uint32_t promised = 0;
  const auto fail = [&](const List<SendOperation, SendOperation>& sends, const char* outcome) {
    if (sends.empty()) return;
    const Status status(cause.code(), absl::StrCat(cause.message(), "; the message ", outcome));
    while (SendOperation* send = sends.front()) {
      if (send->promised) ++promised;
      Finish(*send, status);
    }
  };
  fail(started_, "may have arrived");
  fail(unstarted_, "was never sent");
  return promised;
}

}  // namespace holdfast
