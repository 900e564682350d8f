#include "transports/injector.h"

#include <algorithm>
#include <chrono>

namespace holdfast {
namespace {

constexpr Duration kBusyRetry = std::chrono::microseconds(100);

}  // namespace

size_t Injector::Send(std::span<const Burst> bursts, Time now) {
  size_t taken = 0;
  for (const Burst& burst : bursts) {
    if (!Release(now) || held_.size() >= kMaxHeld) break;
    // Runs of unharmed datagrams stay bursts, and keep the inner transport's offload.
    size_t run = 0;
    const auto pass_run = [&](size_t end) {
      const size_t from = run * burst.stride;
      const size_t to = std::min(end * burst.stride, burst.bytes.size());
      if (from < to)
        Pass({burst.peer, burst.bytes.subspan(from, to - from), burst.stride, burst.outlet}, now);
      run = end + 1;
    };
    for (size_t i = 0; i < burst.count(); ++i) {
      const Mishap mishap = dice_.Roll(burst[i].size());
      if (mishap.harmless()) continue;
      pass_run(i);
      Hold(burst, i, mishap, now);
      Release(now);
    }
    pass_run(burst.count());
    taken += burst.count();
  }
  return taken;
}

void Injector::Pass(const Burst& unharmed, Time now) {
  for (size_t i = inner_busy_ ? 0 : inner_->Send({&unharmed, 1}, now); i < unharmed.count(); ++i) {
    inner_busy_ = true;
    Hold(unharmed, i, {}, now);
  }
}

void Injector::Hold(const Burst& burst, size_t index, const Mishap& mishap, Time now) {
  if (mishap.copies == 0) return;
  Held held{burst.peer, burst.outlet, {burst[index].begin(), burst[index].end()}};
  if (const auto bit = mishap.flipped_bit) held.bytes[*bit / 8] ^= std::byte{1} << (*bit % 8);
  if (mishap.cut_to) held.bytes.resize(*mishap.cut_to);
  for (int copy = 0; copy < mishap.copies; ++copy) held_.emplace(now + mishap.delay, held);
}

bool Injector::Release(Time now) {
  inner_busy_ = false;
  while (!inner_busy_ && !held_.empty() && held_.begin()->first <= now) {
    const Held& held = held_.begin()->second;
    const Burst burst{held.peer, held.bytes, held.bytes.size(), held.outlet};
    inner_busy_ = inner_->Send({&burst, 1}, now) == 0;
    if (!inner_busy_) held_.erase(held_.begin());
  }
  return !inner_busy_;
}

std::span<const TransportEvent> Injector::Receive(Time now) {
  Release(now);
  return inner_->Receive(now);
}

Time Injector::Deadline(Time now) {
  const Time release = held_.empty() ? kNever : held_.begin()->first;
  return std::min(inner_busy_ ? now + kBusyRetry : release, inner_->Deadline(now));
}

}  // namespace holdfast
