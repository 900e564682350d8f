#ifndef HOLDFAST_TRANSPORTS_INJECTING_TRANSPORT_H_
#define HOLDFAST_TRANSPORTS_INJECTING_TRANSPORT_H_

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "faults/dice.h"
#include "holdfast/transport.h"
#include "wire/inspector.h"

namespace holdfast {

// Wraps any transport, and inflicts on its datagrams the mishaps that the dice decide.
//
// Datagrams that it delays or changes are held as copies. With kMaxHeld of them outgoing, it is
// busy; with as many incoming, it drops further ones.
class InjectingTransport final : public Transport {
 public:
  static constexpr size_t kMaxHeld = 32768;

  // `interface` is the transport's place among its endpoint's. The dice and the inspector outlive
  // this.
  InjectingTransport(std::shared_ptr<Transport> inner, FaultDice& dice,
                     const DatagramInspector& inspector, uint8_t interface)
      : inner_(std::move(inner)),
        dice_(dice),
        inspector_(inspector),
        interface_(interface),
        inbound_(dice.Concerns(interface, Direction::kIn)) {}

  Properties properties() const override { return inner_->properties(); }
  size_t Send(std::span<const Burst> bursts, Time now) override;
  std::span<const TransportEvent> Receive(Time now) override;
  Time Deadline(Time now) override;
  uint64_t overflows() const override { return inner_->overflows(); }
  uint64_t refusals() const override { return inner_->refusals(); }

 private:
  struct Held {
    Burst AsBurst() const { return {peer, bytes, bytes.size(), outlet, unsealed, ecn}; }

    Locator peer;
    uint8_t outlet;
    bool unsealed;
    Ecn ecn;
    std::vector<std::byte> bytes;
  };
  using Queue = std::multimap<Time, Held>;  // By when each is due.

  Mishap Roll(const Burst& burst, size_t index, Direction direction, Time now);
  void Hold(Queue& queue, const Burst& burst, size_t index, const Mishap& mishap, Time now);
  void Pass(const Burst& unharmed, Time now);
  // False if the inner transport is busy.
  bool Release(Time now);
  void Admit(const TransportEvent& event, size_t index, Time now);

  std::shared_ptr<Transport> inner_;
  FaultDice& dice_;
  const DatagramInspector& inspector_;
  uint8_t interface_;
  bool inbound_;
  Queue outgoing_;
  bool inner_busy_ = false;
  std::span<const TransportEvent> unread_;  // Of what the inner transport last gave,
  size_t unread_index_ = 0;                 // and the next datagram of the first.
  Queue incoming_;
  std::vector<Held> handed_over_;
  std::vector<TransportEvent> events_;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_INJECTING_TRANSPORT_H_
