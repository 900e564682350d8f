#include "reliability/packetizer.h"

#include <algorithm>
#include <utility>

#include "reliability/redundancy.h"
#include "wire/frames.h"

namespace holdfast {

namespace {

// The queue is asked again what is most urgent after this many bytes.
constexpr uint64_t kMaxRun = 32 << 10;

// With about this much unacked, the sender is taken to be streaming, and so at hand to resend.
constexpr uint64_t kStreaming = 96 << 10;

// Less than this, waiting or in flight, fills no queue. It is spared the cost of ECN and of other
// paths.
constexpr uint64_t kBulk = 32 << 10;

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
    SendPing(local, {&rail_.remote(), path_probe.source_port}, path_probe.size);
  }
  if (rail_.TakeRequestForOutlets()) ShowOutlets();
  const bool flowing =
      queue_.backlog() > backlog_threshold && rail_.SendTime(queue_.next_kind()) <= now_;
  // Before the data, whose ack then shows whether they arrived.
  if (flowing && !outbox_.full() && rail_.source_ports().TryMainPort(now_))
    SendPing(local, {&rail_.remote(), 0}, 0);
  if (const size_t probe_size = rail_.mtu().due_probe_size();
      flowing && probe_size > 0 && !outbox_.full()) {
    rail_.mtu().OnProbeSent(rail_.next_number());
    ++rail_.meter().counters().trials;
    SendPing(local, rail_.WayOf(0), probe_size);
  }
  // A scout follows the data, which it may then overtake, until that has shown several routes. From
  // then on it leads, or the time that a slow host takes to send the data would pass for its queue.
  Spray* spray = flowing ? rail_.spray() : nullptr;
  const bool scout_leads = spray != nullptr && spray->has_many_routes();
  if (scout_leads && !outbox_.full()) SendScout(local, *spray);
  while (queue_.backlog() > backlog_threshold && !outbox_.full()) {
    const SendQueue::Work work = queue_.Peek();
    if (rail_.SendTime(work.sent_range.kind) > now_) break;
    work.sent_range.is_bytes()
        ? SendFragments(work, std::min(queue_.backlog() - backlog_threshold, kMaxRun))
        : SendWhole(work);
    if (ack_due()) SendAck();  // It did not fit.
  }
  if (ack_due()) SendAck();
  if (spray != nullptr && !scout_leads && !outbox_.full()) SendScout(local, *spray);
}

void Packetizer::SendWhole(const SendQueue::Work& work) {
  // A stream of them is bulk data too.
  way_ = queue_.backlog() + rail_.bytes_in_flight() >= kBulk && work.sent_range.range.size() > 1
             ? rail_.WayForFragments(/*bulk=*/true, work.resend, now_)
             : rail_.WayForMessages();
  wire::PacketWriter packet = Begin();
  bool prompt = rail_.WantsPromptAck(1, queue_.backlog());
  const OperationNumber first(work.sent_range.range.begin);
  const SentRange sent =
      WriteWhole(packet.frames(), {first, OperationNumber(work.sent_range.range.end)}, prompt);
  if (sent.range.empty()) return queue_.Split(first);
  queue_.Advance(sent.range.end, FinishData(packet, sent, prompt, work.resend));
  if (!WantsCopy()) return;
  wire::PacketWriter copy = Begin();
  WriteWhole(copy.frames(), {first, OperationNumber(sent.range.end)}, prompt);
  FinishRedundant(copy, way_);
}

void Packetizer::SendFragments(SendQueue::Work work, uint64_t enough) {
  Range<uint64_t>& rest = work.sent_range.range;
  const Range<uint64_t> all = rest;
  const size_t fragment = FragmentSize(work);
  way_ = rail_.WayForFragments(
      std::max(queue_.backlog() + rail_.bytes_in_flight(), work.message->header.size) >= kBulk,
      work.resend, now_);
  enough = std::min(enough, rail_.turn());
  const bool protect = work.sent_range.kind == SentRange::Kind::kEager &&
                       queue_.window().size() * work.message->header.size <= kStreaming;
  const uint64_t group = protect && !work.resend && !work.message->header.is_rma() &&
                                 !work.message->payload.contiguous().empty()
                             ? ParityGroup(rail_.random_loss(),
                                           (all.size() + fragment - 1) / fragment, queue_.backlog())
                             : 0;
  if (group > 0) {
    rest.end = std::min(rest.end, rest.begin + group * fragment);
    enough = UINT32_MAX;
  }

  size_t bytes = 0;
  do {
    const uint64_t backlog = queue_.backlog() - (rest.begin - all.begin);
    if (const size_t run = SendRun(work, enough - bytes, backlog); run > 0) {
      bytes += run;
      continue;
    }
    wire::PacketWriter packet = Begin();
    SentRange sent = work.sent_range;
    sent.range.end = std::min(rest.end, rest.begin + fragment);
    WriteFragment(packet.frames(), sent, *work.message);
    const bool prompt =
        rail_.WantsPromptAck(1, backlog) || (work.message->awaited && sent.range.end == all.end);
    bytes += FinishData(packet, sent, prompt, work.resend, /*fill=*/group > 0);
    rest.begin = sent.range.end;
  } while (!rest.empty() && bytes < enough && !outbox_.full() &&
           rail_.SendTime(work.sent_range.kind) <= now_);
  queue_.Advance(rest.begin, bytes);

  if (!protect || !rest.empty() || outbox_.full()) return;
  rest.begin = all.begin;
  if (group > 0) return SendParity(work, fragment);
  if (all.size() > fragment || !WantsCopy()) return;
  wire::PacketWriter copy = Begin();
  WriteFragment(copy.frames(), work.sent_range, *work.message);
  FinishRedundant(copy, way_);
}

size_t Packetizer::FragmentSize(const SendQueue::Work& work) const {
  return rail_.mtu().size() - wire::PacketWriter::Overhead(cipher_) -
         FragmentOverhead(work.sent_range, *work.message);
}

bool Packetizer::WantsCopy() const {
  return WorthACopy(rail_.random_loss()) && queue_.backlog() == 0 && !outbox_.full() &&
         !rail_.backing_off();
}

void Packetizer::SendParity(const SendQueue::Work& work, size_t fragment) {
  const Range<uint64_t> covered = work.sent_range.range;
  wire::PacketWriter packet = Begin();
  wire::WriteParity(packet.frames(), work.sent_range.operation, covered, fragment);
  const std::span<std::byte> parity = packet.frames().Extend(fragment);
  std::ranges::fill(parity, std::byte{});
  AddToParity(work.message->payload.contiguous().subspan(covered.begin, covered.size()), parity);
  Fill(packet);
  FinishRedundant(packet, way_);
}

// Packets of one size leave in one system call.
void Packetizer::Fill(wire::PacketWriter& packet) const {
  if (!rail_.local()) wire::WritePadding(packet.frames());
}

// Nothing waits for its ack, and its loss resends nothing.
void Packetizer::FinishRedundant(wire::PacketWriter& packet, const Rail::Way& way) {
  wire::PacketHeader header = Header(way);
  header.redundant = true;
  Commit(way, packet.Finish(header, /*checksum=*/!outbox_.unsealed()), 1);
  rail_.OnUntrackedSent();
}

// The last fragment is left out, since an ack may ride on it, or someone may be waiting for it.
size_t Packetizer::SendRun(SendQueue::Work& work, uint64_t enough, uint64_t backlog) {
  Range<uint64_t>& rest = work.sent_range.range;
  const size_t size = rail_.mtu().size();
  const size_t fragment = FragmentSize(work);
  const uint64_t count =
      std::min({(rest.size() - 1) / fragment, (enough + size - 1) / size, outbox_.RoomFor(size),
                rail_.LongestRun(work.sent_range.kind, now_)});
  if (count < 2 || work.resend) return 0;

  const bool prompt = rail_.WantsPromptAck(count, backlog);
  wire::PacketHeader header = Header(way_);
  const std::span<std::byte> room = outbox_.Next(size, count);
  SentRange sent = work.sent_range;
  for (size_t i = 0; i < count; ++i, ++header.number) {
    wire::PacketWriter packet(room.subspan(i * size, size), cipher_);
    sent.range = {rest.begin + i * fragment, rest.begin + (i + 1) * fragment};
    WriteFragment(packet.frames(), sent, *work.message);
    header.prompt = prompt && i + 1 == count;
    packet.Finish(header, /*checksum=*/!outbox_.unsealed());
  }
  sent.range.begin = std::exchange(rest.begin, sent.range.end);
  Commit(way_, size, count);
  rail_.OnSent(sent, size, prompt, /*resend=*/false, now_, count, way_.carriage);
  return count * size;
}

size_t Packetizer::FinishData(wire::PacketWriter& packet, const SentRange& sent_range, bool prompt,
                              bool resend, bool fill) {
  AddAck(packet);
  if (fill) Fill(packet);
  const size_t size = Finish(packet, prompt, way_);
  rail_.OnSent(sent_range, size, prompt, resend, now_, 1, way_.carriage);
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
  rail_.OnProbeSent(sent, Finish(packet, prompt, {&rail_.remote(), rail_.ProbeSourcePort(now_)}),
                    now_);
  ++counters_.probes;
  if (!sent.range.empty()) CountResend();
}

PacketNumber Packetizer::SendPing(const Locator& local, const Rail::Way& way, size_t size) {
  wire::PacketWriter packet = size > 0 ? Begin(size) : Begin();
  wire::WritePing(packet.frames(), local);
  if (size > 0) wire::WritePadding(packet.frames());
  return FinishPing(packet, way);
}

void Packetizer::SendScout(const Locator& local, Spray& spray) {
  if (const std::optional<uint8_t> path = spray.TakeScout(rail_.next_number(), now_))
    SendPing(local, rail_.WayOf(*path), rail_.scout_size());
  if (outbox_.full() || !spray.TakeRequestForPorts()) return;
  wire::PacketWriter request = Begin();
  wire::WriteOutlet(request.frames(), {});
  FinishRedundant(request, rail_.WayForMessages());
}

uint64_t Packetizer::SendSamples(const Locator& local) {
  if (outbox_.RoomFor(kSampleSize) <= kTrainLength) return 0;
  const std::optional<Sampler::Train> train = rail_.TakeTrain(now_);
  if (!train) return 0;
  const Rail::Way way{
      &rail_.remote(), train->outlet, {.path = rail_.routed() ? Spray::kPeers : uint8_t{0}}};
  uint64_t sent = 0;
  for (; sent < train->length && !outbox_.full(); ++sent) {
    wire::PacketWriter packet = Begin(kSampleSize);
    wire::WritePing(packet.frames(), local);
    wire::WritePadding(packet.frames());
    FinishRedundant(packet, way);
  }
  if (train->hop_limit != 0 && !outbox_.full())
    outbox_.AddRouteProbe(rail_.remote(), train->outlet, train->hop_limit);
  return sent;
}

void Packetizer::ShowOutlets() {
  const uint8_t count = std::min(rail_.source_ports().count(), Spray::kPorts);
  for (uint8_t outlet = 1; outlet < count && !outbox_.full(); ++outlet) {
    wire::PacketWriter packet = Begin();
    wire::WriteOutlet(packet.frames(), {outlet});
    FinishRedundant(packet, rail_.WayOf(outlet));
  }
}

PacketNumber Packetizer::FinishPing(wire::PacketWriter& packet, const Rail::Way& way) {
  const PacketNumber number = rail_.next_number();
  Finish(packet, /*prompt=*/true, way);
  rail_.OnUntrackedSent();
  ++counters_.probes;
  return number;
}

void Packetizer::SendKeepAlive(const wire::KeepAliveFrame& keep_alive) {
  if (outbox_.full()) return;
  wire::PacketWriter packet = Begin();
  wire::WriteKeepAlive(packet.frames(), keep_alive);
  FinishRedundant(packet, {&rail_.remote(), 0});
}

std::optional<PacketNumber> Packetizer::SendNotice(const Locator& local,
                                                   const wire::NoticeFrame& notice) {
  if (outbox_.full()) return std::nullopt;
  wire::PacketWriter packet = Begin(Transport::kMinDatagram);
  wire::WriteNotice(packet.frames(), notice);
  wire::WritePing(packet.frames(), local);
  return FinishPing(packet, {&rail_.remote(), 0});
}

std::optional<PacketNumber> Packetizer::SendChallenge(const Locator& local, const Locator& to) {
  if (outbox_.full()) return std::nullopt;
  wire::PacketWriter packet = Begin();
  wire::WritePing(packet.frames(), local);
  // The rail may be silent because we have moved too. Then the packet from there was the peer's own
  // challenge, and its ack would go only to where the peer no longer is.
  if (rail_.stalled_since() != kNever || rail_.missed_path_probes() > 0)
    rail_.acks().WriteNewest(packet.frames(), now_);
  return FinishPing(packet, {&to, 0});
}

// It is no larger than any path carries, since this side may never learn what this one does.
void Packetizer::SendAck() {
  wire::PacketWriter packet = Begin(PathMtu::kFloor);
  rail_.acks().Write(packet.frames(), now_);
  Finish(packet, /*prompt=*/false, rail_.WayForAck());
  rail_.OnAckSent();
  rail_.OnUntrackedSent();
}

SentRange Packetizer::WriteWhole(wire::Writer& frames, Range<OperationNumber> numbers,
                                 bool& prompt) {
  OperationNumber number = numbers.begin;
  for (; number < numbers.end; ++number) {
    const SendQueue::Operation* operation = queue_.Find(number);
    if (operation == nullptr) continue;
    if (!operation->whole || operation->size() > frames.room()) break;
    operation->Write(frames, number);
    const Outgoing* message = operation->message;
    prompt = prompt || (message != nullptr && message->awaited && !message->header.rendezvous);
  }
  return {.kind = SentRange::Kind::kWhole, .range = {numbers.begin.value(), number.value()}};
}

void Packetizer::AddAck(wire::PacketWriter& packet) {
  if (!rail_.acks().pending() || rail_.acks_go_to_alternate() || way_.carriage.path != 0) return;
  rail_.acks().WriteIfRoom(packet.frames(), now_);
  if (!rail_.acks().pending()) rail_.OnAckSent();
}

size_t Packetizer::Finish(wire::PacketWriter& packet, bool prompt, const Rail::Way& way) {
  wire::PacketHeader header = Header(way);
  header.prompt = prompt;
  const size_t size = packet.Finish(header, /*checksum=*/!outbox_.unsealed());
  Commit(way, size, 1);
  return size;
}

wire::PacketHeader Packetizer::Header(const Rail::Way& way) const {
  const bool sprayed = way.carriage.path != 0;
  return {.alternate_port = (sprayed ? rail_.source_ports().current() : way.source_port) != 0,
          .rail = rail_.id(),
          .connection = connection_,
          .number = rail_.next_number().wire(),
          .sprayed = sprayed};
}

void Packetizer::Commit(const Rail::Way& way, size_t size, size_t count) {
  outbox_.Commit(*way.to, size, way.source_port, count,
                 way.carriage.capable ? Ecn::kCapable : Ecn::kNone);
  rail_.meter().counters().sent += count;
  rail_.meter().counters().sent_bytes += count * size;
}

}  // namespace holdfast
