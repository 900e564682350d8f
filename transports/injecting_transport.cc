#include "transports/injecting_transport.h"

#include <algorithm>
#include <chrono>

#include "wire/checksum.h"
#include "wire/datagram_kinds.h"

namespace holdfast {
namespace {

constexpr Duration kBusyRetry = std::chrono::microseconds(100);

Burst PartOf(Burst burst, std::span<const std::byte> bytes, size_t stride) {
  burst.bytes = bytes;
  burst.stride = stride;
  return burst;
}

}  // namespace

size_t InjectingTransport::Send(std::span<const Burst> bursts, Time now) {
  size_t taken = 0;
  for (const Burst& burst : bursts) {
    if (!Release(now) || outgoing_.size() >= kMaxHeld) break;
    // Runs of unharmed datagrams stay bursts, and keep the inner transport's offload.
    size_t run = 0;
    const auto pass_run = [&](size_t end) {
      const size_t from = run * burst.stride;
      const size_t to = std::min(end * burst.stride, burst.bytes.size());
      if (from < to) Pass(PartOf(burst, burst.bytes.subspan(from, to - from), burst.stride), now);
      run = end + 1;
    };
    for (size_t i = 0; i < burst.count(); ++i) {
      const Mishap mishap = Roll(burst, i, Direction::kOut, now);
      if (mishap.harmless()) continue;
      pass_run(i);
      Hold(outgoing_, burst, i, mishap, now);
      Release(now);
    }
    pass_run(burst.count());
    taken += burst.count();
  }
  return taken;
}

Mishap InjectingTransport::Roll(const Burst& burst, size_t index, Direction direction, Time now) {
  Passage passage{burst[index].size(), interface_, direction};
  const bool outgoing = direction == Direction::kOut;
  if (dice_.asks_for_kinds()) passage.kinds = inspector_.Kinds(burst, index, outgoing);
  if (dice_.asks_for_peer()) passage.peer = inspector_.Peer(burst, index, outgoing);
  if (dice_.asks_for_flow()) passage.flow = Mix(wire::Hash(burst.peer.bytes()), burst.outlet);
  return dice_.Roll(passage, now);
}

void InjectingTransport::Pass(const Burst& unharmed, Time now) {
  for (size_t i = inner_busy_ ? 0 : inner_->Send({&unharmed, 1}, now); i < unharmed.count(); ++i) {
    inner_busy_ = true;
    Hold(outgoing_, unharmed, i, {}, now);
  }
}

void InjectingTransport::Hold(Queue& queue, const Burst& burst, size_t index, const Mishap& mishap,
                              Time now) {
  if (mishap.copies == 0) return;
  const std::span<const std::byte> datagram = burst[index];
  // One that is damaged is no longer excused from its checksum, and so is rejected.
  Held held{burst.peer,
            burst.outlet,
            burst.unsealed && !mishap.damages(),
            burst.ecn,
            {datagram.begin(), datagram.end()}};
  mishap.Damage(held.bytes);
  for (int copy = 0; copy < mishap.copies; ++copy) queue.emplace(now + mishap.delay, held);
}

bool InjectingTransport::Release(Time now) {
  inner_busy_ = false;
  while (!inner_busy_ && !outgoing_.empty() && outgoing_.begin()->first <= now) {
    const Burst burst = outgoing_.begin()->second.AsBurst();
    inner_busy_ = inner_->Send({&burst, 1}, now) == 0;
    if (!inner_busy_) outgoing_.erase(outgoing_.begin());
  }
  return !inner_busy_;
}

std::span<const TransportEvent> InjectingTransport::Receive(Time now) {
  Release(now);
  if (!inbound_) return inner_->Receive(now);

  events_.clear();
  handed_over_.clear();
  if (unread_.empty()) unread_ = inner_->Receive(now);
  // What follows a welcome waits for the next call: until then the engine lacks the keys to it.
  for (bool welcomed = false; !unread_.empty() && !welcomed;) {
    const TransportEvent& event = unread_.front();
    Admit(event, unread_index_, now);
    welcomed = dice_.asks_for_kinds() && event.error == 0 &&
               inspector_.Kinds(event.burst, unread_index_, /*outgoing=*/false) == kWelcomeKind;
    if (event.error == 0 && ++unread_index_ < event.burst.count()) continue;
    unread_ = unread_.subspan(1);
    unread_index_ = 0;
  }
  while (!incoming_.empty() && incoming_.begin()->first <= now) {
    auto due = incoming_.extract(incoming_.begin());
    events_.push_back(
        {handed_over_.emplace_back(std::move(due.mapped())).AsBurst(), now - due.key()});
  }
  return events_;
}

void InjectingTransport::Admit(const TransportEvent& event, size_t index, Time now) {
  if (event.error != 0) return events_.push_back(event);
  const Burst& burst = event.burst;
  const Mishap mishap = Roll(burst, index, Direction::kIn, now);
  if (mishap.harmless()) {
    const wire::Bytes bytes = burst[index];
    events_.push_back({PartOf(burst, bytes, bytes.size()), event.waited});
  } else if (incoming_.size() < kMaxHeld) {
    Hold(incoming_, burst, index, mishap, now - event.waited);
  }
}

Time InjectingTransport::Deadline(Time now) {
  const auto next = [](const Queue& queue) {
    return queue.empty() ? kNever : queue.begin()->first;
  };
  if (!unread_.empty()) return now;
  return std::min(
      {inner_busy_ ? now + kBusyRetry : next(outgoing_), next(incoming_), inner_->Deadline(now)});
}

}  // namespace holdfast
