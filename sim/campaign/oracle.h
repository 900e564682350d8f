#ifndef HOLDFAST_SIM_CAMPAIGN_ORACLE_H_
#define HOLDFAST_SIM_CAMPAIGN_ORACLE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "sim/campaign/ledger.h"
#include "sim/campaign/scenario.h"

namespace holdfast::sim {

struct Breach {
  std::string promise;  // Such as "content" or "order".
  std::string detail;
};

// Judges a run by holdfast's promises. It shares no code with what it judges, and accepts every
// outcome that the promises allow. It keeps the first breach.
class Oracle {
 public:
  Oracle(const Scenario& scenario, Ledger& ledger);

  const std::optional<Breach>& breach() const { return breach_; }
  void Require(bool holds, const char* promise, const std::string& detail);
  uint64_t delivered() const { return delivered_; }
  uint64_t digest() const { return digest_; }
  // Whether nothing has happened that could end a connection or discard a message.
  bool undisturbed() const;

  // Whether anything has that could end the connection between these two.
  bool Troubled(const Life& life, const Addressee& peer) const;
  bool queues_may_fill() const { return setup_.operations < Limits().operations; }
  // A failure needs such a cause.
  void CheckCause(const Operation& operation, const Addressee& peer, const Status& status);

  // Fill a buffer before it is handed over.
  static void Prepare(Message& message);
  static void Prepare(Receipt& receipt, size_t capacity);

  void OnRefused(Operation& operation, const Status& status);
  void OnSent(Message& message, const Completion& completion, Time now);
  // `sender` is the incarnation that the completion's peer stands for, or 0 if it was removed.
  // Returns the message that was taken, if any.
  Message* OnReceived(Receipt& receipt, const Completion& completion, uint64_t sender, Time now);
  // A cancel succeeded, which shows that the receive had not matched.
  void OnCancelled(const Receipt& receipt);
  void OnDropped(Operation& operation);

  // When every completion so far has been shown.
  void CheckMemory();
  // From now on no receive is unmatched, so each must end.
  void OnAllCancelled() { all_cancelled_ = true; }
  // Something that must yet happen, or nothing.
  std::optional<std::string> Awaited() const;
  // When all has been received. A close excuses much, so this comes before any.
  void CheckDeliveries();
  // When all is over.
  void CheckAll();

 private:
  void Require(bool holds, const char* promise, const Message& message, const char* detail);

  void CheckEnvelope(const Receipt& receipt, const Message& message, const Completion& completion,
                     uint64_t sender);
  void CheckPayload(const Receipt& receipt, Message& message, const Completion& completion);
  void CheckOrder();
  void CheckLevels();

  // Whether it could have been discarded, or taken by a receive that never said so.
  bool MayHaveVanished(const Message& message) const;

  const Setup& setup_;
  const FaultRules& faults_;
  Ledger& ledger_;
  bool connections_may_fail_;  // Between any two hosts, with nothing else happening to either.
  bool all_cancelled_ = false;
  std::optional<Breach> breach_;
  std::vector<const Receipt*> dropped_;
  uint64_t delivered_ = 0;
  uint64_t digest_ = 0;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_ORACLE_H_
