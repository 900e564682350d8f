#include "reliability/send_queue.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace holdfast {
namespace {

// Against an endless stream of eager messages, bulk data gets one turn in five.
constexpr uint32_t kBulkTurn = 64 << 10;
constexpr uint32_t kBulkPatience = 4 * kBulkTurn;

// What one whole operation counts for in the backlog.
constexpr uint64_t kWholeWeight = 256;

uint64_t Weight(const SentRange& sent_range, uint64_t count) {
  return sent_range.is_bytes() ? count : count * kWholeWeight;
}

}  // namespace

size_t FragmentOverhead(const SentRange& bytes, const Outgoing& message) {
  return bytes.kind == SentRange::Kind::kBulk ? wire::DataFrame::kSize
                                              : wire::MessageFragmentSize(message.header);
}

void WriteFragment(wire::Writer& frames, const SentRange& bytes, Outgoing& message) {
  if (bytes.kind == SentRange::Kind::kBulk) {
    wire::WriteData(frames, bytes.operation, bytes.range);
  } else {
    wire::WriteMessageFragment(frames, bytes.operation, message.header, bytes.range);
  }
  message.payload.CopyOut(bytes.range.begin, frames.Extend(bytes.range.size()));
}

size_t SendQueue::Operation::size() const {
  if (is_inline()) return frame_size;
  if (message == nullptr) return wire::ControlSize(control);
  const wire::MessageHeader& header = message->header;
  return wire::WholeMessageSize(header) + (header.rendezvous ? 0 : header.size);
}

void SendQueue::Operation::Write(wire::Writer& frames, OperationNumber number) const {
  if (is_inline()) return frames.PutBytes({frame.data(), frame_size});
  if (message == nullptr) return wire::WriteControl(frames, number, control);
  const wire::MessageHeader& header = message->header;
  wire::WriteWholeMessage(frames, number, header);
  message->payload.CopyOut(0, frames.Extend(header.rendezvous ? 0 : header.size));
}

void SendQueue::Add(Outgoing& message) {
  const bool whole = message.header.rendezvous || message.header.size <= kMaxWholePayload;
  message.number = window().end;
  Extend(&message, whole);
  if (whole) Enqueue(kEagerNew, SentRange::Whole(message.number));
  message.state =
      message.header.rendezvous ? Outgoing::State::kAwaitingCts : Outgoing::State::kSending;
  if (message.header.rendezvous) return;
  ++payloads_in_window_;
  message.unacked_bytes = message.header.size;
  if (!whole)
    Enqueue(kEagerNew, {SentRange::Kind::kEager, message.number, {0, message.header.size}});
}

void SendQueue::Add(const wire::Control& control) {
  using Type = wire::Control::Type;
  if (HasRoom()) return Append(control);
  if (control.type == Type::kRecall && std::exchange(recall_waits_, true)) return;
  if (control.type == Type::kYield &&
      std::exchange(waiting_yield_, waiting_yield_.value_or(0) + control.amount))
    return;
  if (control.type == Type::kGrantHeaders) unsent_header_credit_ += control.amount;
  waiting_controls_.PushBack(control);
}

wire::Control SendQueue::PopWaitingControl() {
  using Type = wire::Control::Type;
  wire::Control control = waiting_controls_.PopFront();
  if (control.type == Type::kRecall) recall_waits_ = false;
  if (control.type == Type::kYield) control.amount = *std::exchange(waiting_yield_, std::nullopt);
  if (control.type == Type::kGrantHeaders) unsent_header_credit_ -= control.amount;
  return control;
}

SendQueue::Operation& SendQueue::Extend(Outgoing* message, bool whole) {
  Check(HasRoom(), "the operation window has room");
  Operation& operation = window_.Extend();
  operation.message = message;
  operation.whole = whole;
  operation.done = false;
  operation.frame_size = 0;
  return operation;
}

void SendQueue::Append(const wire::Control& control) {
  Extend(nullptr, /*whole=*/true).control = control;
  Enqueue(kEagerNew, SentRange::Whole(window().end - 1));
}

std::span<std::byte> SendQueue::ExtendInline(size_t frame_size) {
  Operation& operation = Extend(nullptr, /*whole=*/true);
  operation.frame_size = static_cast<uint8_t>(frame_size);
  ++payloads_in_window_;
  return operation.frame;
}

void SendQueue::AddInline(const wire::MessageHeader& header, wire::Bytes payload) {
  const OperationNumber number = window().end;
  wire::Writer frame(ExtendInline(0));
  wire::WriteWholeMessage(frame, number, header);
  frame.PutBytes(payload);
  window_.back().frame_size = static_cast<uint8_t>(frame.size());
  Enqueue(kEagerNew, SentRange::Whole(number));
}

std::vector<InlineMessage> SendQueue::UndeliveredInline(size_t most) const {
  std::vector<InlineMessage> messages;
  for (size_t i = 0; i < window_.size() && messages.size() < most; ++i) {
    if (const Operation& operation = window_[i]; operation.is_inline() && !operation.done)
      messages.push_back({base_ + i, wire::HeaderOf(operation.frame)});
  }
  return messages;
}

void SendQueue::AddPayload(Outgoing& message, uint64_t size) {
  Finish(message.number);  // The clear to send proves that the request arrived.
  message.state = Outgoing::State::kSending;
  message.unacked_bytes = size;
  rendezvous_payloads_.emplace(message.number, &message);
  Enqueue(kBulkNew, {SentRange::Kind::kBulk, message.number, {0, size}});
}

void SendQueue::TurnIntoRendezvous(Outgoing& message) {
  message.header.rendezvous = true;
  message.state = Outgoing::State::kAwaitingCts;
  --payloads_in_window_;
  if (!std::exchange(window_[message.number - base_].whole, true))
    Enqueue(kEagerResend, SentRange::Whole(message.number));
}

void SendQueue::Forget(Outgoing& message) {
  if (!message.started()) return;
  Finish(message.number);
  rendezvous_payloads_.erase(message.number);
  delivered_.Remove(message);
}

void SendQueue::Enqueue(Priority priority, const SentRange& sent_range) {
  Ring<SentRange>& work = work_[priority];
  backlog_ += Weight(sent_range, sent_range.range.size());
  if (!work.empty() && work.back().kind == sent_range.kind &&
      work.back().operation == sent_range.operation &&
      work.back().range.end == sent_range.range.begin) {
    work.back().range.end = sent_range.range.end;
  } else {
    work.PushBack(sent_range);
  }
}

void SendQueue::Consume(Priority priority, uint64_t position) {
  SentRange& sent_range = work_[priority].front();
  backlog_ -= Weight(sent_range, position - sent_range.range.begin);
  sent_range.range.begin = position;
  if (sent_range.range.empty()) work_[priority].PopFront();
}

void SendQueue::Split(OperationNumber number) {
  Operation& operation = window_[number - base_];
  Check(operation.message != nullptr && !operation.message->header.rendezvous,
        "only a payload is too large for a datagram");
  operation.whole = false;
  Enqueue(kEagerResend, {SentRange::Kind::kEager, number, {0, operation.message->header.size}});
}

SendQueue::Priority SendQueue::NextPriority() const {
  const unsigned first = bulk_turn_ > 0 ? kBulkResend : kEagerResend;
  for (unsigned step = 0; step < kPriorities; ++step) {
    const auto priority = static_cast<Priority>((first + step) % kPriorities);
    if (!work_[priority].empty()) return priority;
  }
  return kPriorities;
}

SentRange::Kind SendQueue::next_kind() const {
  const Priority priority = NextPriority();
  return priority == kPriorities ? SentRange::Kind::kNone : work_[priority].front().kind;
}

SendQueue::Work SendQueue::Peek() {
  // Whatever was acked while it waited here is skipped.
  for (Priority priority = NextPriority(); priority != kPriorities; priority = NextPriority()) {
    const SentRange& sent_range = work_[priority].front();
    const bool resend = priority == kEagerResend || priority == kBulkResend;
    if (sent_range.kind == SentRange::Kind::kWhole) {
      const Operation* first = Find(OperationNumber(sent_range.range.begin));
      if (first != nullptr && first->whole) return {sent_range, nullptr, resend};
      Consume(priority, sent_range.range.begin + 1);
      continue;
    }
    if (Outgoing* message = OwnerOfBytes(sent_range)) {
      const Range<uint64_t> gap = message->acked.FirstGap(sent_range.range);
      if (!gap.empty()) return {{sent_range.kind, sent_range.operation, gap}, message, resend};
    }
    Consume(priority, sent_range.range.end);
  }
  return {};
}

void SendQueue::Advance(uint64_t position, size_t packet_bytes) {
  const Priority priority = NextPriority();
  Consume(priority, position);

  const auto size = static_cast<uint32_t>(packet_bytes);
  if (priority >= kBulkResend) {
    bulk_overtaken_by_ = 0;
    bulk_turn_ -= std::min(bulk_turn_, size);
  } else if (work_[kBulkResend].empty() && work_[kBulkNew].empty()) {
    bulk_turn_ = 0;
  } else if ((bulk_overtaken_by_ += size) >= kBulkPatience) {
    bulk_turn_ = kBulkTurn;
  }
}

const SendQueue::Operation* SendQueue::Find(OperationNumber number) const {
  if (number < base_ || number >= window().end) return nullptr;
  const Operation& operation = window_[number - base_];
  return operation.done ? nullptr : &operation;
}

Outgoing* SendQueue::OwnerOfBytes(const SentRange& sent_range) const {
  if (sent_range.kind == SentRange::Kind::kEager) {
    const Operation* operation = Find(sent_range.operation);
    return operation == nullptr || operation->whole ? nullptr : operation->message;
  }
  const auto found = rendezvous_payloads_.find(sent_range.operation);
  return found == rendezvous_payloads_.end() ? nullptr : found->second;
}

void SendQueue::OnAcked(const SentRange& sent_range) {
  if (sent_range.kind == SentRange::Kind::kWhole) {
    for (uint64_t number = sent_range.range.begin; number < sent_range.range.end; ++number) {
      Finish(OperationNumber(number));
    }
    return;
  }
  Outgoing* message = OwnerOfBytes(sent_range);
  if (message == nullptr || (message->unacked_bytes -= message->acked.Add(sent_range.range)) > 0)
    return;
  if (sent_range.kind == SentRange::Kind::kEager) return Finish(sent_range.operation);
  rendezvous_payloads_.erase(sent_range.operation);
  delivered_.PushBack(*message);
}

void SendQueue::OnLost(const SentRange& sent_range) {
  Enqueue(sent_range.kind == SentRange::Kind::kBulk ? kBulkResend : kEagerResend, sent_range);
}

void SendQueue::Finish(OperationNumber number) {
  if (Find(number) == nullptr) return;
  Operation& operation = window_[number - base_];
  operation.done = true;
  if (operation.is_inline()) {
    --payloads_in_window_;
    ++delivered_inline_;
  } else if (operation.message != nullptr && !operation.message->header.rendezvous) {
    --payloads_in_window_;
    operation.message->unacked_bytes = 0;
    delivered_.PushBack(*operation.message);
  }
  for (; !window_.empty() && window_.front().done; ++base_) window_.DropFront();
  while (HasRoom() && !waiting_controls_.empty()) Append(PopWaitingControl());
}

}  // namespace holdfast
