#include "reliability/packetizer.h"

#include <algorithm>

#include "wire/frames.h"

namespace holdfast {

namespace {

// The queue is asked again what is most urgent after this many bytes.
constexpr uint64_t kMaxRun = 32 << 10;

}  // namespace

void Packetizer::Run(const Locator& local, uint64_t leave) {
  // First, so that it cannot be kept waiting by a full outbox, nor break up a burst.
  if (ack_due() && queue_.next_kind() != Cargo::Kind::kWhole && !rail_.probe_due()) SendAck();
  if (rail_.probe_due() && !outbox_.full()) SendProbe(local);
  if (rail_.scout_due() && !outbox_.full()) {
    const Rail::Scout scout = rail_.BeginScout();
    SendPing(local, scout.outlet, scout.size);
  }
  const bool flowing = queue_.backlog() > leave && rail_.SendTime(queue_.next_kind()) <= now_;
  // Before the data, whose ack then shows whether they arrived.
  if (flowing && !outbox_.full() && rail_.outlets().TryHome(now_)) SendPing(local, 0, 0);
  if (const size_t trial = rail_.mtu().due_trial(); flowing && trial > 0 && !outbox_.full()) {
    rail_.mtu().OnTrialSent(rail_.next_number());
    SendPing(local, rail_.outlets().current(), trial);
  }
  while (queue_.backlog() > leave && !outbox_.full()) {
    const SendQueue::Work work = queue_.Peek();
    if (rail_.SendTime(work.cargo.kind) > now_) break;
    work.cargo.is_bytes() ? SendFragments(work, std::min(queue_.backlog() - leave, kMaxRun))
                          : SendWhole(work);
    if (ack_due()) SendAck();  // It did not fit.
  }
  if (ack_due()) SendAck();
}

void Packetizer::SendWhole(const SendQueue::Work& work) {
  wire::PacketWriter packet = Begin();
  bool prompt = rail_.WantsPromptAck();
  const OperationNumber first(work.cargo.range.begin);
  const Cargo sent =
      WriteWhole(packet.frames(), {first, OperationNumber(work.cargo.range.end)}, prompt);
  if (sent.range.empty()) return queue_.Split(first);
  queue_.Advance(sent.range.end, FinishCargo(packet, sent, prompt, work.resend));
}

void Packetizer::SendFragments(SendQueue::Work work, uint64_t enough) {
  Range<uint64_t>& rest = work.cargo.range;
  size_t bytes = 0;
  do {
    wire::PacketWriter packet = Begin();
    bool prompt = rail_.WantsPromptAck();
    const Cargo sent = WriteFragment(packet.frames(), work, prompt);
    bytes += FinishCargo(packet, sent, prompt, work.resend);
    rest.begin = sent.range.end;
  } while (!rest.empty() && bytes < enough && !outbox_.full() && !ack_due() &&
           rail_.SendTime(work.cargo.kind) <= now_);
  queue_.Advance(rest.begin, bytes);
}

size_t Packetizer::FinishCargo(wire::PacketWriter& packet, const Cargo& cargo, bool prompt,
                               bool resend) {
  AddAck(packet);
  const size_t size = Finish(packet, prompt, rail_.remote(), rail_.outlets().current());
  rail_.OnSent(cargo, size, prompt, resend, now_);
  if (resend) CountResend();
  return size;
}

// A probe repeats the oldest operations if they are small, which mends a lost tail at once. A lost
// fragment is left for the probe's ack to reveal, so probes stay small and pass where others fail.
void Packetizer::SendProbe(const Locator& local) {
  wire::PacketWriter packet = Begin();
  wire::WritePing(packet.frames(), local);
  bool prompt = true;
  const Cargo sent =
      rail_.probe_may_carry() ? WriteWhole(packet.frames(), queue_.window(), prompt) : Cargo();
  if (rail_.probe_may_carry()) AddAck(packet);
  rail_.OnProbeSent(sent, Finish(packet, prompt, rail_.remote(), rail_.ProbeOutlet(now_)), now_);
  ++counters_.probes;
  if (!sent.range.empty()) CountResend();
}

void Packetizer::SendPing(const Locator& local, uint8_t outlet, size_t size) {
  wire::PacketWriter packet = size > 0 ? wire::PacketWriter(outbox_.Next(size)) : Begin();
  wire::WritePing(packet.frames(), local);
  if (size > 0) wire::WritePadding(packet.frames());
  Finish(packet, /*prompt=*/true, rail_.remote(), outlet);
  rail_.OnUntrackedSent();
  ++counters_.probes;
}

// It is no larger than any path carries, since this side may never learn what this one does.
void Packetizer::SendAck() {
  wire::PacketWriter packet(outbox_.Next(PathMtu::kFloor));
  rail_.acks().Write(packet.frames(), now_);
  const Route route = rail_.ack_route();
  Finish(packet, /*prompt=*/false, route.remote, route.outlet);
  rail_.OnAckSent();
  rail_.OnUntrackedSent();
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

void Packetizer::AddAck(wire::PacketWriter& packet) {
  if (!rail_.acks().pending() || rail_.acks_detour()) return;
  rail_.acks().WriteIfRoom(packet.frames(), now_);
  if (!rail_.acks().pending()) rail_.OnAckSent();
}

size_t Packetizer::Finish(wire::PacketWriter& packet, bool prompt, const Locator& to,
                          uint8_t outlet) {
  const size_t size = packet.Finish({.prompt = prompt,
                                     .detour = outlet != 0,
                                     .rail = rail_.id(),
                                     .session = session_,
                                     .number = rail_.next_number().wire()},
                                    /*seal=*/!outbox_.unsealed());
  outbox_.Commit(to, size, outlet);
  ++rail_.meter().counters().sent;
  rail_.meter().counters().sent_bytes += size;
  return size;
}

}  // namespace holdfast
