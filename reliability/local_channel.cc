#include "reliability/local_channel.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <type_traits>
#include <utility>

#include "base/deadline.h"

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Kind = SentRange::Kind;

// An ack rides on a short message once it covers this many packets, and is asked for once this many
// lack one. Otherwise it goes alone, after the delay.
constexpr uint64_t kPacketsForRidingAck = 32;
constexpr uint64_t kPacketsForPromptAck = 256;
constexpr Duration kAckDelay = 5ms;

constexpr size_t kMaxPing = 3 + Locator::kMaxSize;
constexpr size_t kAckSize = 8;

// The receiver copies one fragment out while the sender copies the next in.
constexpr size_t kEagerFragment = 8 << 10;

// Other peers get a turn after this many bytes.
constexpr uint64_t kMaxRun = 128 << 10;

// A receiver copies an offer in one go, so these two bound how long a short message waits.
constexpr uint64_t kMaxOffer = 1 << 20;
constexpr size_t kMaxOffers = 16;

// Through the queue both cores work on a transfer, provided that both are free to. That is quicker
// for one too short to repay the system call, and for one that outgrows the cache, which is limited
// by how fast a core can fetch memory.
constexpr uint64_t kWorthAnOffer = 192 << 10;
constexpr uint64_t kBeyondCache = 2 << 20;
constexpr Duration kReaderIsAway = 200us;

constexpr Duration kMaxRetryWait = 80ms;
constexpr Duration kStalledAfter = 100ms;

}  // namespace

LocalChannel::LocalChannel(Recipient& recipient, wire::ConnectionId outgoing, Ends ends,
                           Counters& counters)
    : Channel(recipient),
      port_(ends.port),
      link_(std::move(ends.link)),
      outgoing_(outgoing),
      rail_(ends.rail),
      counters_(counters),
      peer_is_open_(ends.dialed),
      probe_due_(ends.dialed) {}

// Sending

// A packet without data bears the number of the next that has some.
template <typename WriteFrame>
bool LocalChannel::Write(size_t size, Form form, WriteFrame write_frame) {
  const std::span<std::byte> room = link_->Reserve(wire::kPacketOverhead + kAckSize + size);
  if (room.empty()) return false;
  wire::PacketWriter packet(room);
  if (form.with_ack && (acked_ != expected_ || !form.data)) {
    const Range<PacketNumber> latest{expected_ - 1, expected_};
    wire::WriteAck(packet.frames(), {&latest, 1}, {});
    acked_ = expected_;
  }
  write_frame(packet.frames());
  const size_t written = packet.Finish(
      {.prompt = form.prompt, .rail = rail_, .connection = outgoing_, .number = next_.wire()},
      /*checksum=*/false);
  link_->Publish(room.first(written));
  if (form.data) ++next_;
  if (form.prompt) last_prompt_ = next_;
  ++counters_.sent;
  ++meter_.counters().sent;
  meter_.counters().sent_bytes += written;
  return true;
}

// For the packet that was just written.
void LocalChannel::AwaitAck(const SentRange& sent_range) {
  if (sent_range.kind == Kind::kWhole && !unacked_.empty()) {
    Unacked& last = unacked_.back();
    Range<uint64_t>& run = last.sent_range.range;
    if (last.sent_range.kind == Kind::kWhole && run.end == sent_range.range.begin &&
        last.first + run.size() + 1 == next_) {
      ++run.end;
      return;
    }
  }
  unacked_.PushBack({next_ - 1, sent_range});
}

Channel::Inlined LocalChannel::SendInline(const wire::MessageHeader& header, wire::Bytes payload) {
  if (payload.size() > kMaxLocalPayload || !peer_is_open_ || queue().backlog() > 0)
    return Inlined::kNo;
  const OperationNumber number = queue().window().end;
  const bool prompt = !unacked_.empty() && next_ - std::max(last_prompt_, unacked_.front().first) >=
                                               kPacketsForPromptAck;
  std::array<std::byte, wire::kMaxMessageHeader> bytes{};
  wire::Writer frame_header(bytes);
  wire::WriteWholeMessage(frame_header, number, header);
  if (!Write(frame_header.size() + payload.size(),
             {.prompt = prompt, .with_ack = expected_ - acked_ >= kPacketsForRidingAck},
             [&](wire::Writer& frames) {
               frames.PutBytes({bytes.data(), frame_header.size()});
               frames.PutBytes(payload);
             }))
    return Inlined::kNo;
  queue().AddSent(bytes);
  AwaitAck(SentRange::Whole(number));
  return Inlined::kSent;
}

bool LocalChannel::Transmit(Time now, RailObserver /*observer*/) {
  if (probe_due_) unanswered_since_ = std::min(unanswered_since_, now);
  const PacketNumber before = next_;
  if (!WriteAll(now)) {
    blocked_since_ = next_ != before ? now : std::min(blocked_since_, now);
    deadline_ = now + std::min((now - blocked_since_) / 4, kMaxRetryWait);
    return false;
  }
  blocked_since_ = kNever;
  const bool more = peer_is_open_ && queue().backlog() > 0 && offers_.size() < kMaxOffers;
  deadline_ = more ? now : ack_due_;
  return false;
}

bool LocalChannel::WriteAll(Time now) {
  for (; !replies_.empty(); replies_.PopFront()) {
    if (!Write(wire::OfferReplyFrame::kSize, {},
               [&](wire::Writer& frames) { wire::WriteOfferReply(frames, {replies_.front()}); }))
      return false;
  }
  const bool reader_is_away = offers_.empty() && now >= After(blocked_since_, kReaderIsAway);
  bool has_room = true;
  for (const uint64_t enough = meter_.counters().sent_bytes + kMaxRun;
       has_room && peer_is_open_ && meter_.counters().sent_bytes < enough;) {
    const SendQueue::Work work = queue().Peek();
    const Kind kind = work.sent_range.kind;
    if (kind == Kind::kNone || (kind == Kind::kBulk && offers_.size() == kMaxOffers)) break;
    has_room = kind == Kind::kWhole ? WriteWhole(OperationNumber(work.sent_range.range.begin))
               : ShouldOffer(work, reader_is_away) ? WriteOffer(work)
                                                   : WriteFragment(work);
  }

  const bool unasked = !unacked_.empty() && last_prompt_ != next_;
  if (probe_due_ || (unasked && (hasty_ || !queue().HasRoom()))) {
    if (!Write(kMaxPing, {.data = false, .prompt = true},
               [&](wire::Writer& frames) { wire::WritePing(frames, own_locator_); }))
      return false;
    if (std::exchange(probe_due_, false)) ++counters_.probes;
  } else if (now >= ack_due_ && (acked_ != expected_ || answer_owed_) &&
             !Write(0, {.data = false}, [](wire::Writer& /*frames*/) {})) {
    return false;
  }
  if (now >= ack_due_) {
    ack_due_ = kNever;
    answer_owed_ = false;
  }
  return has_room;
}

bool LocalChannel::WriteWhole(OperationNumber number) {
  const SendQueue::Operation& operation = *queue().Find(number);
  Outgoing* message = operation.message;
  const bool eager = message != nullptr && !message->header.rendezvous;
  // An ack frees a message's place among its endpoint's limits. A one-sided one gets a reply.
  const bool prompt = eager && !message->header.is_rma();
  const size_t size = operation.size();
  if (!Write(size, {.prompt = prompt},
             [&](wire::Writer& frames) { operation.Write(frames, number); }))
    return false;
  queue().Advance(number.value() + 1, size);
  AwaitAck(SentRange::Whole(number));
  return true;
}

bool LocalChannel::WriteFragment(const SendQueue::Work& work) {
  SentRange sent = work.sent_range;
  const size_t most = sent.kind == Kind::kBulk ? kMaxLocalPayload : kEagerFragment;
  sent.range.end = std::min(sent.range.end, sent.range.begin + most);
  const bool last = sent.range.end == work.sent_range.range.end;
  if (!Write(FragmentOverhead(sent, *work.message) + sent.range.size(), {.prompt = last},
             [&](wire::Writer& frames) { holdfast::WriteFragment(frames, sent, *work.message); }))
    return false;
  if (last && sent.kind == Kind::kEager) work.message->handed_over = true;
  queue().Advance(sent.range.end, sent.range.size());
  AwaitAck(sent);
  return true;
}

// A put is not offered: bytes that were read after it was withdrawn would stay in the region.
bool LocalChannel::ShouldOffer(const SendQueue::Work& work, bool reader_is_away) {
  const Outgoing& message = *work.message;
  if (!may_offer_ || work.sent_range.kind != Kind::kBulk || work.resend ||
      message.header.is_rma() || message.header.size <= kMaxShortMessage ||
      message.payload.contiguous().empty())
    return false;
  const uint64_t backlog = queue().backlog();
  return (backlog >= kWorthAnOffer && backlog <= kBeyondCache) || !payloads().empty() ||
         reader_is_away;
}

bool LocalChannel::WriteOffer(const SendQueue::Work& work) {
  SentRange sent = work.sent_range;
  sent.range.end = std::min(sent.range.end, sent.range.begin + kMaxOffer);
  const wire::OfferFrame offer{
      sent.operation, sent.range.begin, static_cast<uint32_t>(sent.range.size()),
      reinterpret_cast<uintptr_t>(&work.message->payload.contiguous()[sent.range.begin]),
      port_.lease()};
  if (!Write(wire::OfferFrame::kSize, {},
             [&](wire::Writer& frames) { wire::WriteOffer(frames, offer); }))
    return false;
  queue().Advance(sent.range.end, sent.range.size());
  offers_.PushBack(sent);
  return true;
}

void LocalChannel::OnWithdrawn() {
  if (!offers_.empty()) port_.EndLease();
}

void LocalChannel::HastenAcks() {
  hasty_ = true;
  if (acked_ != expected_) ack_due_ = {};
}

void LocalChannel::SendLastAck() {
  if (acked_ != expected_) Write(0, {.data = false}, [](wire::Writer& /*frames*/) {});
}

void LocalChannel::RequestProbe() {
  link_->CheckAlive();
  probe_due_ = true;
  deadline_ = {};
}

// Receiving

Channel::Received LocalChannel::Receive(const wire::Packet& packet, const Route& from, Time arrived,
                                        Time now) {
  if (from.interface != rail_.from) return Received::kOlder;
  if (packet.header.number != expected_.wire()) return Received::kViolation;
  bool data = false;
  bool ping = false;
  bool routine = std::exchange(peer_is_open_, true);
  bool kept = true;
  wire::FrameReader frames(packet.frames);
  while (kept && frames.VisitNext([&]<typename Frame>(const Frame& frame) {
    if constexpr (std::is_same_v<Frame, wire::PingFrame>) {
      ping = true;
    } else if constexpr (std::is_same_v<Frame, wire::AckFrame>) {
      kept = Accept(frame) == FrameFate::kKept;
      routine = false;
    } else if constexpr (std::is_same_v<Frame, wire::MessageFrame>) {
      data = true;
      kept = reassembler().Accept(frame) <= FrameFate::kDuplicate;
      routine = routine && !frame.header.is_rma();
    } else if constexpr (std::is_same_v<Frame, wire::ControlFrame>) {
      // A close is always deferred, and needs no repeat here.
      data = true;
      kept = reassembler().Accept(frame) != FrameFate::kViolation;
      routine = false;
    } else if constexpr (std::is_same_v<Frame, wire::ParityFrame> ||
                         std::is_same_v<Frame, wire::NoticeFrame> ||
                         std::is_same_v<Frame, wire::OutletFrame> ||
                         std::is_same_v<Frame, wire::KeepAliveFrame>) {
      kept = false;
    } else if constexpr (std::is_same_v<Frame, wire::DataFrame>) {
      data = true;
      kept = reassembler().Accept(frame) <= FrameFate::kDuplicate;
    } else {
      data = true;
      kept = Accept(frame) == FrameFate::kKept;
      routine = false;
    }
  })) {
  }
  if (!kept || !frames.ok()) return Received::kViolation;

  meter_.OnArrival(packet.size(), arrived);
  if (unanswered_since_ != kNever)
    meter_.OnStallEnded(std::exchange(unanswered_since_, kNever) + kStalledAfter, now);
  if (data) ++expected_;
  answer_owed_ = answer_owed_ || ping;
  if (packet.header.prompt || (data && hasty_)) {
    ack_due_ = {};
    return Received::kUrgent;
  }
  if (!replies_.empty()) return Received::kUrgent;
  if (data && ack_due_ == kNever) {
    ack_due_ = now + kAckDelay;
    routine = false;
  }
  return routine ? Received::kRoutine : Received::kNewest;
}

FrameFate LocalChannel::Accept(const wire::AckFrame& ack) {
  const PacketNumber end = next_.Unwrap(ack.largest) + 1;
  if (end > next_) return FrameFate::kViolation;
  meter_.counters().delivered = std::max(end, PacketNumber()) - PacketNumber();
  while (!unacked_.empty() && unacked_.front().first < end) {
    Unacked& oldest = unacked_.front();
    SentRange acked = oldest.sent_range;
    if (acked.kind == Kind::kWhole && acked.range.size() > end - oldest.first) {
      acked.range.end = oldest.sent_range.range.begin += end - oldest.first;
      oldest.first = end;
    } else {
      unacked_.PopFront();
    }
    queue().OnAcked(acked);
  }
  return FrameFate::kKept;
}

FrameFate LocalChannel::Accept(const wire::OfferFrame& offer) {
  if (replies_.size() == kMaxOffers || offer.size > kMaxOffer) return FrameFate::kViolation;
  const Range<uint64_t> range{offer.offset, offer.offset + offer.size};
  Incoming* sink =
      payloads().SinkFor(offer.operation, PartialPayloads::Protocol::kRendezvous, range);
  const std::span<std::byte> all = sink != nullptr ? sink->destination() : std::span<std::byte>();
  const Verdict verdict = range.end <= all.size()
                              ? link_->Take(offer, all.subspan(range.begin, range.size()))
                              : Verdict::kSendIt;
  replies_.PushBack(verdict);
  if (verdict != Verdict::kTaken) return FrameFate::kKept;
  meter_.counters().received_bytes += offer.size;
  return reassembler().AcceptInPlace(offer.operation, range);
}

FrameFate LocalChannel::Accept(const wire::OfferReplyFrame& reply) {
  if (offers_.empty()) return FrameFate::kViolation;
  const SentRange offered = offers_.PopFront();
  blocked_since_ = kNever;  // The reader was busy with this.
  if (reply.verdict == Verdict::kTaken) {
    meter_.counters().sent_bytes += offered.range.size();
    queue().OnAcked(offered);
  } else {
    queue().OnLost(offered);
  }
  may_offer_ = may_offer_ && reply.verdict != Verdict::kSendAll;
  return FrameFate::kKept;
}

std::vector<LinkStatistics> LocalChannel::Links(Time now) const {
  const Time stalls_at = After(unanswered_since_, kStalledAfter);
  RailMeter meter = meter_;
  meter.OnStallEnded(stalls_at, now);
  LinkStatistics link = meter.Read(now);
  link.interface = rail_.from;
  link.peer_interface = rail_.to;
  link.state = now > stalls_at ? LinkState::kStalled : LinkState::kInUse;
  link.stalled_since = now > stalls_at ? stalls_at : kNever;
  link.datagram_size = kMaxLocalDatagram;
  return {link};
}

}  // namespace holdfast
