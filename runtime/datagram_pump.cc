#include "runtime/datagram_pump.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/deadline.h"
#include "base/subnet.h"

namespace holdfast {
namespace {

constexpr Duration kBusyRetry = std::chrono::microseconds(20);
// What a transport will not take for this long counts as lost, so that timers run again.
constexpr Duration kBusyLimit = std::chrono::milliseconds(100);

// A batch this large suggests more behind it, so the interface is read again, up to a budget of
// bytes. A sender that fell behind on its acks would count them as data in flight, and its window
// would swell.
constexpr size_t kBacklogBatch = 8;
constexpr size_t kReceiveBudget = 64 << 10;
constexpr size_t kEventCost = 256;

// An interface at which nothing has ever arrived, or that others have long been used in place of,
// must not slow every poll.
constexpr Duration kUnusedAfter = std::chrono::milliseconds(50);
constexpr Duration kUnusedInterfaceInterval = std::chrono::microseconds(200);

// Reading a socket takes as long as a message through shared memory does. So while shared memory is
// the busier, a socket is read only by a caller that has waited for a while, or else now and then.
// Neither interval is more than a small part of the time that the socket has been quiet.
constexpr int kQuietShare = 16;
constexpr Duration kWaitBeforeQuietSocket = std::chrono::microseconds(10);
constexpr Duration kMaxQuietInterval = std::chrono::milliseconds(4);

}  // namespace

void DatagramPump::Adopt(size_t index, std::shared_ptr<Transport> transport) {
  interfaces_.resize(std::max(interfaces_.size(), index + 1));
  const bool local = IsLocal(transport->properties().locator);
  interfaces_[index] = {.transport = std::move(transport), .local = local, .proven = index == 0};
}

bool DatagramPump::Receive(Time& now) {
  if (now - std::exchange(last_poll_, now) > kWaitBeforeQuietSocket) waiting_since_ = now;
  bool received = false;
  for (size_t index = 0; index < interfaces_.size(); ++index) {
    const Interface& interface = interfaces_[index];
    if (now >= interface.next_read ||
        now >= After(std::max(waiting_since_, interface.last_read), interface.wait_before_read))
      received = Receive(static_cast<uint8_t>(index), now) || received;
  }
  return received;
}

bool DatagramPump::Receive(uint8_t index, Time& now) {
  Interface& interface = interfaces_[index];
  bool received = false;
  for (size_t budget = kReceiveBudget; budget > 0;) {
    const std::span<const TransportEvent> events = interface.transport->Receive(now);
    if (events.empty()) break;
    received = true;
    // The waits that the transport measured end after `now`, by however long it took.
    if (!interface.local) now = platform_.Now();
    for (const TransportEvent& event : events) {
      interface.proven = interface.proven || event.error == 0;
      budget -= std::min(budget, event.burst.bytes.size() + kEventCost);
      engine_.OnTransportEvent(index, event, now);
    }
    if (events.size() < kBacklogBatch) break;
  }
  if (received) {
    waiting_since_ = now;
    NoteUse(interface, now);
  }
  if (!interface.local) PlanNextRead(interface, now);
  return received;
}

void DatagramPump::PlanNextRead(Interface& interface, Time now) const {
  const Duration share =
      local_used_ > interface.last_used ? (now - interface.last_used) / kQuietShare : Duration();
  const bool in_use = interface.proven && network_used_ - interface.last_used < kUnusedAfter;
  const Duration least = in_use ? Duration() : kUnusedInterfaceInterval;
  interface.last_read = now;
  interface.next_read = now + std::max(least, std::min(share, kMaxQuietInterval));
  interface.wait_before_read = std::max(least, std::min(share, kWaitBeforeQuietSocket));
}

bool DatagramPump::Send(Time now) {
  bool sent = false;
  for (size_t index = 0; index < interfaces_.size(); ++index)
    sent = Send(static_cast<uint8_t>(index), now) || sent;
  return sent;
}

bool DatagramPump::Send(uint8_t index, Time now) {
  Interface& interface = interfaces_[index];
  Outbox& outbox = engine_.outboxes()[index];
  if (outbox.empty() || now < interface.retry_at) return false;
  const size_t taken = interface.transport->Send(outbox.bursts(), now);
  engine_.counters().sent += taken;
  NoteUse(interface, now);
  if (interface.proven) interface.next_read = {};
  outbox.Consume(taken);

  interface.stuck_since = taken > 0 ? kNever : std::min(interface.stuck_since, now);
  const Duration stuck_for = now - std::min(interface.stuck_since, now);
  if (stuck_for >= kBusyLimit) {
    outbox.Consume(SIZE_MAX);
    ++engine_.counters().refused;
    interface.stuck_since = kNever;
  }
  if (!outbox.empty()) interface.retry_at = now + std::max(kBusyRetry, stuck_for / 4);
  return taken > 0;
}

Time DatagramPump::Deadline(Time now) {
  Outboxes& outboxes = engine_.outboxes();
  // Work for a full outbox stays due, and must not make a sleeper spin.
  const size_t full = outboxes.CountFull();
  Time deadline = full == interfaces_.size()
                      ? kNever
                      : std::max(engine_.deadline(), full > 0 ? now + kBusyRetry : Time());
  for (size_t index = 0; index < interfaces_.size(); ++index) {
    Interface& interface = interfaces_[index];
    interface.next_read =
        std::min(interface.next_read, now);  // Whichever ends the sleep must be read.
    deadline = std::min({deadline, interface.transport->Deadline(now),
                         outboxes[index].empty() ? kNever : interface.retry_at});
  }
  return deadline;
}

}  // namespace holdfast
