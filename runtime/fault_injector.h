#ifndef HOLDFAST_RUNTIME_FAULT_INJECTOR_H_
#define HOLDFAST_RUNTIME_FAULT_INJECTOR_H_

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "diagnostics/statistics.h"
#include "engine/engine.h"
#include "faults/dice.h"
#include "faults/triggers.h"
#include "process/loaded_libraries.h"
#include "runtime/platform.h"

namespace holdfast {

// Carries out one endpoint's fault rules: on its datagrams by wrapping its transports, and on its
// process, peers and messages through the platform and the engine's hooks. Its owner serialises the
// calls.
class FaultInjector {
 public:
  // Is told of each fault that the program will see, before it does. With `save`, the process may
  // be about to end.
  using Announce = std::function<void(const std::string& line, bool save)>;
  struct Setup {
    FaultRules rules;
    uint64_t seed;
    std::string run_dir;
    Time epoch;      // From which the rules' times run.
    Engine& engine;  // It and the platform outlive the injector.
    Platform& platform;
    std::span<const Transport::Properties> interfaces;
    Announce announce;
  };

  FaultInjector(Setup setup, Time now);
  FaultInjector(const FaultInjector&) = delete;
  FaultInjector& operator=(const FaultInjector&) = delete;
  ~FaultInjector() { engine_.ObserveReceives(nullptr); }

  // Carries on with the counts of one that is being replaced, and with the messages that it holds.
  void Succeed(std::unique_ptr<FaultInjector> earlier);

  void Cover(std::span<const Transport::Properties> interfaces) { dice_.Cover(interfaces); }
  // Whether any rule could strike the interface's datagrams.
  bool Concerns(uint8_t interface) const {
    return dice_.Concerns(interface, Direction::kOut) || dice_.Concerns(interface, Direction::kIn);
  }
  // The transport to use in place of `transport`. It must not outlive this.
  std::shared_ptr<Transport> Wrap(std::shared_ptr<Transport> transport, uint8_t interface);

  bool watches_sends() const { return triggers_.Watches(Direction::kOut); }
  // For a send or a one-sided operation. The first comes before it is posted, so that a process
  // that is killed at it has not posted it. The second comes after, and before anything is flushed.
  Status BeforeSend(PeerId peer, std::optional<Tag> tag, uint64_t size, Time now);
  void OnSend(PeerId peer, std::optional<Tag> tag, uint64_t size, OperationId id, Time now);
  // Whether a message that was received calls for OnTime(), before the program learns of it.
  bool due() const { return !due_.empty(); }
  void OnTime(Time now);
  Time deadline() const {
    return due() ? Time()
                 : std::min(triggers_.deadline(), held_.empty() ? kNever : held_.begin()->first);
  }

  const Counters::Injected& injected() const { return tally_.injected; }
  const FaultDice& dice() const { return dice_; }
  std::vector<Statistics::Rule> Report() const;
  // Of those that are aimed at this process.
  std::vector<std::string> RulesThatNeverFired() const;

 private:
  // How often a rule has called for a pause: here, and at most in any endpoint of this rank.
  struct Pauses {
    uint64_t own = 0;
    std::shared_ptr<std::atomic<uint64_t>> process;
  };

  // False for a rule that fires once, and has.
  bool MayFire(size_t index);
  Transfer TransferOf(const Address& peer, Direction direction, std::optional<Tag> tag,
                      uint64_t size) const;
  void ObserveReceives();
  void OnReceive(const Completion& completion, ScatterList<std::byte>& buffers);
  size_t FailPeers(const FaultRule& rule, PeerId peer);
  bool IsFirstToPause(size_t index);
  // With kAnyPeer, a rule that fails peers chooses them itself.
  void Strike(size_t index, PeerId peer);

  const FaultRules rules_;
  std::string run_dir_;
  Engine& engine_;
  Platform& platform_;
  Announce announce_;
  FaultTally tally_;
  FaultDice dice_;
  ProcessTriggers triggers_;
  const Tag librarys_tag_bits_ = MpiLibrarysOwnTagBits();
  std::vector<bool> spent_;
  std::vector<Pauses> pauses_;
  std::multimap<Time, OperationId> held_;  // By when each is released.
  std::vector<std::pair<size_t, PeerId>> due_;
  std::vector<std::string> tamperings_;  // Yet to be announced.
  uint64_t tamperings_announced_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_FAULT_INJECTOR_H_
