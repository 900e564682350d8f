#include "diagnostics/tracing_transport.h"

#include <algorithm>

namespace holdfast {

size_t TracingTransport::Send(std::span<const Burst> bursts, Time now) {
  const size_t taken = inner_->Send(bursts, now);
  size_t left = taken;
  for (const Burst& burst : bursts) {
    const size_t count = std::min(left, burst.count());
    Enter(burst, count, /*outgoing=*/true, now);
    left -= count;
  }
  return taken;
}

std::span<const TransportEvent> TracingTransport::Receive(Time now) {
  const std::span<const TransportEvent> events = inner_->Receive(now);
  for (const TransportEvent& event : events) {
    // It may have been sent after `now`.
    if (event.error == 0) Enter(event.burst, event.burst.count(), /*outgoing=*/false, clock_());
  }
  return events;
}

void TracingTransport::Enter(const Burst& burst, size_t count, bool outgoing, Time now) {
  for (size_t i = 0; i < count; ++i) {
    trace_.OnDatagram(inspector_.Text(burst, i, outgoing), burst[i].size(),
                      burst.peer == Locator() ? unnamed_peer_ : burst.peer, interface_, outgoing,
                      now);
  }
}

}  // namespace holdfast
