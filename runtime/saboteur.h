#ifndef HOLDFAST_RUNTIME_SABOTEUR_H_
#define HOLDFAST_RUNTIME_SABOTEUR_H_

#include <functional>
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

// Carries out one endpoint's fault rules: on its datagrams through injectors, and on its process,
// peers and messages directly. Its owner serialises the calls.
class Saboteur {
 public:
  // Is told of each fault that the program will see, before it strikes.
  using Announce = std::function<void(const std::string& line)>;

  // The engine and the platform outlive this.
  Saboteur(FaultRules rules, uint64_t seed, Engine& engine,
           std::span<const Transport::Properties> ports, Platform& platform, Time now,
           Announce announce);

  // The transport to use in place of `transport`. It must not outlive this.
  std::shared_ptr<Transport> Wrap(std::shared_ptr<Transport> transport, uint8_t port);

  // After a send has been posted, and before anything is flushed.
  void OnSend(PeerId peer, OperationId send, Time now);
  void OnTime(Time now);
  Time deadline() const { return triggers_.deadline(); }

  const Counters::Injected& injected() const { return tally_.injected; }
  const FaultDice& dice() const { return dice_; }
  std::vector<Statistics::Rule> Report() const;
  // Of those that are aimed at this process.
  std::vector<std::string> RulesThatNeverFired() const;

 private:
  // With kAnyPeer, a rule that fails peers chooses them itself.
  void Strike(size_t index, PeerId peer);

  const FaultRules rules_;
  Engine& engine_;
  Platform& platform_;
  Announce announce_;
  FaultTally tally_;
  FaultDice dice_;
  ProcessTriggers triggers_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_SABOTEUR_H_
