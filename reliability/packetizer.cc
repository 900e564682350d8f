#include "reliability/packetizer.h"

#include <algorithm>

#include "wire/frames.h"

namespace holdfast {

namespace {

// The queue is asked again what is most urgent after this many bytes.
constexpr uint64_t kMaxRun = 32 << 10;

}  // namespace

void Packetizer::Run(const Locator& local, uint64_t backlog_threshold) {
  // An ack can ride at the end of a short message. Otherwise it goes first, so that it cannot be
  // kept waiting by a full outbox, nor break up a burst.
  const bool may_ride =
      queue_.next_kind() == SentRange::Kind::kWhole ||
      (queue_.next_kind() == SentRange::Kind::kEager && queue_.backlog() <= kMaxRun);
  if (ack_due() && !may_ride && !rail_.probe_due()) SendAck();
  if (rail_.probe_due() && !outbox_.full()) SendProbe(local);
  if (rail_.path_probe_due() && !outbox_.full()) {
    const Rail::PathProbe path_probe = rail_.BeginPathProbe();
    SendPing(local, path_probe.source_port, path_probe.size);
  }
  const bool flowing =
      queue_.backlog() > backlog_threshold && rail_.SendTime(queue_.next_kind()) <= now_;
  // Before the data, whose ack then shows whether they arrived.
  if (flowing && !outbox_.full() && rail_.source_ports().TryMainPort(now_)) SendPing(local, 0, 0);
  if (const size_t probe_size = rail_.mtu().due_probe_size();
      flowing && probe_size > 0 && !outbox_.full()) {
    rail_.mtu().OnProbeSent(rail_.next_number());
    SendPing(local, rail_.source_ports().current(), probe_size);
  }
  while (queue_.backlog() > backlog_threshold && !outbox_.full()) {
    const SendQueue::Work work = queue_.Peek();
    if (rail_.SendTime(work.sent_range.kind) > now_) break;
    work.sent_range.is_bytes()
        ? SendFragments(work, std::min(queue_.backlog() - backlog_threshold, kMaxRun))
        : SendWhole(work);
    if (ack_due()) SendAck();  // It did not fit.
  }
  if (ack_due()) SendAck();
}

void Packetizer::SendWhole(const SendQueue::Work& work) {
  wire::PacketWriter packet = Begin();
  bool prompt = rail_.WantsPromptAck();
  const OperationNumber first(work.sent_range.range.begin);
  const SentRange sent =
      WriteWhole(packet.frames(), {first, OperationNumber(work.sent_range.range.end)}, prompt);
  if (sent.range.empty()) return queue_.Split(first);
  queue_.Advance(sent.range.end, FinishData(packet, sent, prompt, work.resend));
}

void Packetizer::SendFragments(SendQueue::Work work, uint64_t enough) {
  Range<uint64_t>& rest = work.sent_range.range;
  size_t bytes = 0;
  do {
    wire::PacketWriter packet = Begin();
    bool prompt = rail_.WantsPromptAck();
    const SentRange sent = WriteFragment(packet.frames(), work, prompt);
    bytes += FinishData(packet, sent, prompt, work.resend);
    rest.begin = sent.range.end;
  } while (!rest.empty() && bytes < enough && !outbox_.full() &&
           rail_.SendTime(work.sent_range.kind) <= now_);
  queue_.Advance(rest.begin, bytes);
}

size_t Packetizer::FinishData(wire::PacketWriter& packet, const SentRange& sent_range, bool prompt,
                              bool resend) {
  AddAck(packet);
  const size_t size = Finish(packet, prompt, rail_.remote(), rail_.source_ports().current());
  rail_.OnSent(sent_range, size, prompt, resend, now_);
  if (resend) CountResend();
  return size;
}

// A probe repeats the oldest operations if they are small, which mends a lost tail at once. A lost
// fragment is left for the probe's ack to reveal, so probes stay small and pass where others fail.
void Packetizer::SendProbe(const Locator& local) {
  wire::PacketWriter packet = Begin();
  wire::WritePing(packet.frames(), local);
  bool prompt = true;
  const SentRange sent =
      rail_.probe_may_carry() ? WriteWhole(packet.frames(), queue_.window(), prompt) : SentRange();
  if (rail_.probe_may_carry()) AddAck(packet);
  rail_.OnProbeSent(sent, Finish(packet, prompt, rail_.remote(), rail_.ProbeSourcePort(now_)),
                    now_);
  ++counters_.probes;
  if (!sent.range.empty()) CountResend();
}

void Packetizer::SendPing(const Locator& local, uint8_t source_port, size_t size) {
  wire::PacketWriter packet = size > 0 ? Begin(size) : Begin();
  wire::WritePing(packet.frames(), local);
  if (size > 0) wire::WritePadding(packet.frames());
  Finish(packet, /*prompt=*/true, rail_.remote(), source_port);
  rail_.OnUntrackedSent();
  ++counters_.probes;
}

// It is no larger than any path carries, since this side may never learn what this one does.
void Packetizer::SendAck() {
  wire::PacketWriter packet = Begin(PathMtu::kFloor);
  rail_.acks().Write(packet.frames(), now_);
  const Route route = rail_.ack_route();
  Finish(packet, /*prompt=*/false, route.remote, route.source_port);
  rail_.OnAckSent();
  rail_.OnUntrackedSent();
}

SentRange Packetizer::WriteWhole(wire::Writer& frames, Range<OperationNumber> numbers,
                                 bool& prompt) {
  OperationNumber number = numbers.begin;
  for (; number < numbers.end; ++number) {
    const SendQueue::Operation* operation = queue_.Find(number);
    if (operation == nullptr) continue;
    if (!operation->whole) break;
    if (Outgoing* message = operation->message) {
      const size_t payload = message->header.rendezvous ? 0 : message->header.size;
      if (wire::WholeMessageSize(message->header) + payload > frames.room()) break;
      wire::WriteWholeMessage(frames, number, message->header);
      message->payload.CopyOut(0, frames.Extend(payload));
      prompt = prompt || (message->awaited && !message->header.rendezvous);
    } else {
      if (wire::ControlSize(operation->control) > frames.room()) break;
      wire::WriteControl(frames, number, operation->control);
    }
  }
  return {.kind = SentRange::Kind::kWhole, .range = {numbers.begin.value(), number.value()}};
}

SentRange Packetizer::WriteFragment(wire::Writer& frames, const SendQueue::Work& work,
                                    bool& prompt) {
  Outgoing& message = *work.message;
  SentRange sent = work.sent_range;
  const bool bulk = sent.kind == SentRange::Kind::kBulk;
  const size_t overhead = bulk ? wire::DataFrame::kSize : wire::MessageFragmentSize(message.header);
  sent.range.end = std::min(sent.range.end, sent.range.begin + frames.room() - overhead);
  if (bulk) {
    wire::WriteData(frames, sent.operation, sent.range);
  } else {
    wire::WriteMessageFragment(frames, sent.operation, message.header, sent.range);
  }
  message.payload.CopyOut(sent.range.begin, frames.Extend(sent.range.size()));
  prompt = prompt || (message.awaited && sent.range.end == work.sent_range.range.end);
  return sent;
}

void Packetizer::AddAck(wire::PacketWriter& packet) {
  if (!rail_.acks().pending() || rail_.acks_go_to_alternate()) return;
  rail_.acks().WriteIfRoom(packet.frames(), now_);
  if (!rail_.acks().pending()) rail_.OnAckSent();
}

size_t Packetizer::Finish(wire::PacketWriter& packet, bool prompt, const Locator& to,
                          uint8_t source_port) {
  const size_t size = packet.Finish({.prompt = prompt,
                                     .alternate_port = source_port != 0,
                                     .rail = rail_.id(),
                                     .connection = connection_,
                                     .number = rail_.next_number().wire()},
                                    /*checksum=*/!outbox_.unsealed());
  outbox_.Commit(to, size, source_port);
  ++rail_.meter().counters().sent;
  rail_.meter().counters().sent_bytes += size;
  return size;
}

}  // namespace holdfast
