#include "reliability/packetizer.h"

#include <algorithm>

#include "wire/frames.h"

namespace holdfast {

void Packetizer::Run(const Locator& local) {
  // First, so that it cannot be kept waiting by a full outbox, nor break up a burst.
  if (!outbox_.full() && rail_.acks().due() <= now_ && queue_.next_kind() != Cargo::Kind::kWhole &&
      !rail_.probe_due()) {
    SendAck();
  }
  if (!outbox_.full() && rail_.probe_due()) SendProbe(local);
  while (!outbox_.full()) {
    const SendQueue::Work work = queue_.Peek();
    if (rail_.SendTime(work.cargo.kind) > now_) break;
    SendWork(work);
    if (!outbox_.full() && rail_.acks().due() <= now_) SendAck();  // It did not fit.
  }
  if (!outbox_.full() && rail_.acks().due() <= now_) SendAck();
}

void Packetizer::SendWork(const SendQueue::Work& work) {
  wire::PacketWriter packet = Begin();
  bool prompt = rail_.WantsPromptAck();
  const Range<uint64_t> range = work.cargo.range;
  const Cargo sent =
      work.cargo.is_bytes()
          ? WriteFragment(packet.frames(), work, prompt)
          : WriteWhole(packet.frames(), {OperationNumber(range.begin), OperationNumber(range.end)},
                       prompt);
  const size_t size = Finish(packet, prompt);
  queue_.Advance(sent.range.end, size);
  rail_.OnSent(sent, size, prompt, now_);
  if (work.resend) ++counters_.resent;
}

// A probe repeats the oldest operations if they are small, which mends a lost tail at once. A lost
// fragment is left for the probe's ack to reveal, so probes stay small and pass where others fail.
void Packetizer::SendProbe(const Locator& local) {
  wire::PacketWriter packet = Begin();
  wire::WritePing(packet.frames(), local);
  bool prompt = true;
  const Cargo sent = WriteWhole(packet.frames(), queue_.window(), prompt);
  rail_.OnProbeSent(sent, Finish(packet, prompt), now_);
  ++counters_.probes;
  if (!sent.range.empty()) ++counters_.resent;
}

void Packetizer::SendAck() {
  wire::PacketWriter packet = Begin();
  rail_.acks().Write(packet.frames(), now_);
  Finish(packet, /*prompt=*/false);
  rail_.OnAckSent();
}

Cargo Packetizer::WriteWhole(wire::Writer& frames, Range<OperationNumber> numbers, bool& prompt) {
  OperationNumber number = numbers.begin;
  for (; number < numbers.end; ++number) {
    const SendQueue::Operation* operation = queue_.Find(number);
    if (operation == nullptr) continue;
    if (!operation->whole) break;
    if (Outgoing* message = operation->message) {
      const size_t payload = message->header.announced ? 0 : message->header.size;
      if (wire::WholeMessageSize(message->header) + payload > frames.room()) break;
      wire::WriteWholeMessage(frames, number, message->header);
      message->payload.CopyOut(0, frames.Extend(payload));
      prompt = prompt || (message->awaited && !message->header.announced);
    } else {
      if (wire::ControlSize(operation->control) > frames.room()) break;
      wire::WriteControl(frames, number, operation->control);
    }
  }
  return {.kind = Cargo::Kind::kWhole, .range = {numbers.begin.value(), number.value()}};
}

Cargo Packetizer::WriteFragment(wire::Writer& frames, const SendQueue::Work& work, bool& prompt) {
  Outgoing& message = *work.message;
  Cargo sent = work.cargo;
  const bool bulk = sent.kind == Cargo::Kind::kBulk;
  const size_t overhead = bulk ? wire::DataFrame::kSize : wire::MessageFragmentSize(message.header);
  sent.range.end = std::min(sent.range.end, sent.range.begin + frames.room() - overhead);
  if (bulk) {
    wire::WriteData(frames, sent.operation, sent.range);
  } else {
    wire::WriteMessageFragment(frames, sent.operation, message.header, sent.range);
  }
  message.payload.CopyOut(sent.range.begin, frames.Extend(sent.range.size()));
  prompt = prompt || (message.awaited && sent.range.end == work.cargo.range.end);
  return sent;
}

size_t Packetizer::Finish(wire::PacketWriter& packet, bool prompt) {
  rail_.acks().WriteIfRoom(packet.frames(), now_);
  const size_t size =
      packet.Finish({.prompt = prompt, .session = session_, .number = rail_.next_number().wire()});
  outbox_.Commit(rail_.remote(), size);
  return size;
}

}  // namespace holdfast
