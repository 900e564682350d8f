#include "reliability/send_queue.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace holdfast {
namespace {

// Against an endless stream of short messages, bulk data gets one turn in five.
constexpr uint32_t kBulkTurn = 64 << 10;
constexpr uint32_t kBulkPatience = 4 * kBulkTurn;

// What one whole operation counts for in the backlog.
constexpr uint64_t kWholeWeight = 256;

uint64_t Weight(const Cargo& cargo, uint64_t count) {
  return cargo.is_bytes() ? count : count * kWholeWeight;
}

Cargo WholeCargo(OperationNumber number) {
  return {.kind = Cargo::Kind::kWhole, .range = {number.value(), number.value() + 1}};
}

}  // namespace

void SendQueue::Add(Outgoing& message) {
  const bool whole = message.header.announced || message.header.size <= kMaxWholePayload;
  message.number = Append({.message = &message, .whole = whole});
  message.numbered = true;
  if (!message.header.announced) ++payloads_in_window_;
  if (whole) return;
  message.unacked_bytes = message.header.size;
  Enqueue(kShortNew, {Cargo::Kind::kShort, message.number, {0, message.header.size}});
}

void SendQueue::Add(const wire::Control& control) {
  using Type = wire::Control::Type;
  if (HasRoom()) {
    Append({.control = control});
    return;
  }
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

OperationNumber SendQueue::Append(const Operation& operation) {
  Check(HasRoom(), "the operation window has room");
  const OperationNumber number = window().end;
  window_.PushBack(operation);
  if (operation.whole) Enqueue(kShortNew, WholeCargo(number));
  return number;
}

void SendQueue::AddPulled(Outgoing& message, uint64_t size) {
  Finish(message.number);  // The pull proves that the announcement arrived.
  message.numbered = true;
  message.unacked_bytes = size;
  pulled_.emplace(message.number, &message);
  Enqueue(kBulkNew, {Cargo::Kind::kBulk, message.number, {0, size}});
}

void SendQueue::Forget(Outgoing& message) {
  if (!message.numbered) return;
  Finish(message.number);
  pulled_.erase(message.number);
  delivered_.Remove(message);
}

void SendQueue::Enqueue(Priority priority, const Cargo& cargo) {
  Ring<Cargo>& work = work_[priority];
  backlog_ += Weight(cargo, cargo.range.size());
  if (!work.empty() && work.back().kind == cargo.kind && work.back().operation == cargo.operation &&
      work.back().range.end == cargo.range.begin) {
    work.back().range.end = cargo.range.end;
  } else {
    work.PushBack(cargo);
  }
}

void SendQueue::Consume(Priority priority, uint64_t position) {
  Cargo& cargo = work_[priority].front();
  backlog_ -= Weight(cargo, position - cargo.range.begin);
  cargo.range.begin = position;
  if (cargo.range.empty()) work_[priority].PopFront();
}

void SendQueue::Split(OperationNumber number) {
  Operation& operation = window_[number - base_];
  Check(operation.message != nullptr && !operation.message->header.announced,
        "only a payload is too large for a datagram");
  operation.whole = false;
  operation.message->unacked_bytes = operation.message->header.size;
  Enqueue(kShortResend, {Cargo::Kind::kShort, number, {0, operation.message->header.size}});
}

SendQueue::Priority SendQueue::NextPriority() const {
  const unsigned first = bulk_turn_ > 0 ? kBulkResend : kShortResend;
  for (unsigned step = 0; step < kPriorities; ++step) {
    const auto priority = static_cast<Priority>((first + step) % kPriorities);
    if (!work_[priority].empty()) return priority;
  }
  return kPriorities;
}

Cargo::Kind SendQueue::next_kind() const {
  const Priority priority = NextPriority();
  return priority == kPriorities ? Cargo::Kind::kNone : work_[priority].front().kind;
}

SendQueue::Work SendQueue::Peek() {
  // Whatever was acked while it waited here is skipped.
  for (Priority priority = NextPriority(); priority != kPriorities; priority = NextPriority()) {
    const Cargo& cargo = work_[priority].front();
    const bool resend = priority == kShortResend || priority == kBulkResend;
    if (cargo.kind == Cargo::Kind::kWhole) {
      const Operation* first = Find(OperationNumber(cargo.range.begin));
      if (first != nullptr && first->whole) return {cargo, nullptr, resend};
      Consume(priority, cargo.range.begin + 1);
      continue;
    }
    if (Outgoing* message = OwnerOfBytes(cargo)) {
      const Range<uint64_t> gap = message->acked.FirstGap(cargo.range);
      if (!gap.empty()) return {{cargo.kind, cargo.operation, gap}, message, resend};
    }
    Consume(priority, cargo.range.end);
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

Outgoing* SendQueue::OwnerOfBytes(const Cargo& cargo) const {
  if (cargo.kind == Cargo::Kind::kShort) {
    const Operation* operation = Find(cargo.operation);
    return operation == nullptr ? nullptr : operation->message;
  }
  const auto found = pulled_.find(cargo.operation);
  return found == pulled_.end() ? nullptr : found->second;
}

void SendQueue::OnAcked(const Cargo& cargo) {
  if (cargo.kind == Cargo::Kind::kWhole) {
    for (uint64_t number = cargo.range.begin; number < cargo.range.end; ++number) {
      Finish(OperationNumber(number));
    }
    return;
  }
  Outgoing* message = OwnerOfBytes(cargo);
  if (message == nullptr || (message->unacked_bytes -= message->acked.Add(cargo.range)) > 0) return;
  if (cargo.kind == Cargo::Kind::kShort) return Finish(cargo.operation);
  pulled_.erase(cargo.operation);
  delivered_.PushBack(*message);
}

void SendQueue::OnLost(const Cargo& cargo) {
  Enqueue(cargo.kind == Cargo::Kind::kBulk ? kBulkResend : kShortResend, cargo);
}

void SendQueue::Finish(OperationNumber number) {
  if (Find(number) == nullptr) return;
  Operation& operation = window_[number - base_];
  operation.done = true;
  if (operation.message != nullptr && !operation.message->header.announced) {
    --payloads_in_window_;
    delivered_.PushBack(*operation.message);
  }
  for (; !window_.empty() && window_.front().done; ++base_) window_.PopFront();
  while (HasRoom() && !waiting_controls_.empty()) Append({.control = PopWaitingControl()});
}

}  // namespace holdfast
