#ifndef HOLDFAST_TRANSPORTS_INJECTOR_H_
#define HOLDFAST_TRANSPORTS_INJECTOR_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "faults/fault_dice.h"
#include "holdfast/transport.h"

namespace holdfast {

// Wraps any transport, and inflicts seeded faults on the datagrams sent through it.
//
// Datagrams that it delays or changes are held as copies. With kMaxHeld of them, it is busy.
class Injector final : public Transport {
 public:
  static constexpr size_t kMaxHeld = 32768;

  Injector(std::shared_ptr<Transport> inner, const FaultSpec& spec, uint64_t seed)
      : inner_(std::move(inner)), dice_(spec, seed) {}

  const Counters::Injected& injected() const { return dice_.injected(); }

  Properties properties() const override { return inner_->properties(); }
  size_t Send(std::span<const Burst> bursts, Time now) override;
  std::span<const TransportEvent> Receive(Time now) override;
  Time Deadline(Time now) override;

 private:
  struct Held {
    Locator peer;
    uint8_t outlet;
    std::vector<std::byte> bytes;
  };

  void Pass(const Burst& unharmed, Time now);
  void Hold(const Burst& burst, size_t index, const Mishap& mishap, Time now);
  // False if the inner transport is busy.
  bool Release(Time now);

  std::shared_ptr<Transport> inner_;
  FaultDice dice_;
  std::multimap<Time, Held> held_;
  bool inner_busy_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_INJECTOR_H_
