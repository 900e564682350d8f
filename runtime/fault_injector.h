#ifndef HOLDFAST_RUNTIME_FAULT_INJECTOR_H_
#define HOLDFAST_RUNTIME_FAULT_INJECTOR_H_

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "diagnostics/statistics.h"
#include "engine/engine.h"
#include "faults/dice.h"
#include "faults/triggers.h"
#include "runtime/platform.h"

namespace holdfast {

// Carries out one endpoint's fault rules: on its datagrams by wrapping its transports, and on its
// process, peers and messages through the platform and three hooks of the engine. Its owner
// serialises the calls.
class FaultInjector {
 public:
  // Is told of each fault that the program will see, before it strikes.
  using Announce = std::function<void(const std::string& line)>;

  // The engine and the platform outlive this.
  FaultInjector(FaultRules rules, uint64_t seed, Engine& engine,
                std::span<const Transport::Properties> interfaces, Platform& platform, Time now,
                Announce announce);

  void Cover(std::span<const Transport::Properties> interfaces) { dice_.Cover(interfaces); }
  // Whether any rule could strike the interface's datagrams.
  bool Concerns(uint8_t interface) const {
    return dice_.Concerns(interface, Direction::kOut) || dice_.Concerns(interface, Direction::kIn);
  }
  // The transport to use in place of `transport`. It must not outlive this.
  std::shared_ptr<Transport> Wrap(std::shared_ptr<Transport> transport, uint8_t interface);

  bool watches_messages() const { return triggers_.watches_messages(); }
  // After a send has been posted, and before anything is flushed.
  void OnSend(PeerId peer, OperationId id, Time now);
  void OnTime(Time now);
  Time deadline() const {
    return std::min(triggers_.deadline(), held_.empty() ? kNever : held_.begin()->first);
  }

  const Counters::Injected& injected() const { return tally_.injected; }
  const FaultDice& dice() const { return dice_; }
  std::vector<Statistics::Rule> Report() const;
  // Of those that are aimed at this process.
  std::vector<std::string> RulesThatNeverFired() const;

 private:
  size_t FailPeers(const FaultRule& rule, PeerId peer);
  // With kAnyPeer, a rule that fails peers chooses them itself.
  void Strike(size_t index, PeerId peer);

  const FaultRules rules_;
  Engine& engine_;
  Platform& platform_;
  Announce announce_;
  FaultTally tally_;
  FaultDice dice_;
  ProcessTriggers triggers_;
  std::multimap<Time, OperationId> held_;  // By when each is released.
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_FAULT_INJECTOR_H_
