#ifndef HOLDFAST_DIAGNOSTICS_TRACING_TRANSPORT_H_
#define HOLDFAST_DIAGNOSTICS_TRACING_TRANSPORT_H_

#include <functional>
#include <memory>
#include <utility>

#include "base/subnet.h"
#include "diagnostics/trace.h"
#include "holdfast/transport.h"
#include "wire/inspector.h"

namespace holdfast {

// Wraps any transport, and enters its datagrams in a trace.
class TracingTransport final : public Transport {
 public:
  // `interface` is the transport's place among its endpoint's. The trace and the inspector outlive
  // this.
  TracingTransport(std::shared_ptr<Transport> inner, Trace& trace,
                   const DatagramInspector& inspector, uint8_t interface,
                   std::function<Time()> clock)
      : inner_(std::move(inner)),
        trace_(trace),
        inspector_(inspector),
        interface_(interface),
        clock_(std::move(clock)) {}

  Properties properties() const override { return inner_->properties(); }
  size_t Send(std::span<const Burst> bursts, Time now) override;
  std::span<const TransportEvent> Receive(Time now) override;
  Time Deadline(Time now) override { return inner_->Deadline(now); }
  uint64_t overflows() const override { return inner_->overflows(); }
  uint64_t refusals() const override { return inner_->refusals(); }

  // For what was sent through the inner transport without this one.
  void OnSentBeside(const Burst& burst) {
    Enter(burst, burst.count(), /*outgoing=*/true, clock_());
  }

 private:
  // Of the burst's first `count` datagrams.
  void Enter(const Burst& burst, size_t count, bool outgoing, Time now);

  std::shared_ptr<Transport> inner_;
  Trace& trace_;
  const DatagramInspector& inspector_;
  uint8_t interface_;
  // Shared memory does not say who wrote a datagram, and all its locators print alike.
  Locator unnamed_peer_ = IsLocal(properties().locator) ? properties().locator : Locator();
  std::function<Time()> clock_;
};

}  // namespace holdfast

#endif  // HOLDFAST_DIAGNOSTICS_TRACING_TRANSPORT_H_
