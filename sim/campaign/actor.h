#ifndef HOLDFAST_SIM_CAMPAIGN_ACTOR_H_
#define HOLDFAST_SIM_CAMPAIGN_ACTOR_H_

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "holdfast/domain.h"
#include "sim/campaign/ledger.h"
#include "sim/campaign/oracle.h"
#include "sim/campaign/rma_oracle.h"
#include "sim/campaign/scenario.h"
#include "sim/world.h"

namespace holdfast::sim {

// The program of one life: makes a scenario's steps into calls on the public API, enters them in
// the ledger, and shows the oracle all that comes back.
class Actor {
 public:
  struct Stage {
    const Setup& setup;
    World& world;
    Ledger& ledger;
    Oracle& oracle;
    RmaOracle& rma_oracle;
    std::vector<Domain>& domains;                      // By host.
    std::function<const Actor&(size_t host)> current;  // The host's latest, even if it has ended.
    bool with_aliases;  // Some step names a peer by its host and port, so all must admit anyone.
  };

  Actor(const Stage& stage, Domain domain, size_t host, bool foreign);

  const Life& life() const { return life_; }
  const Address& address() const { return address_; }
  Counters counters() const { return endpoint_.counters(); }
  // With the headers below UDP, and with what the fault rules dropped on its way out. Of a
  // connection that the endpoint has forgotten, only those headers count.
  uint64_t BytesSent() const;

  // Whether a packet has come from it, which shows that both ends have the connection.
  bool HasHeard(const Life& other) const;

  // Any but a restart and what befalls the host. Only a close blocks.
  void Do(const Step& step);
  Status Close(Duration wait);

  // Takes what the queue holds. The second also tests each request.
  void Reap();
  void ReapAll();
  // From now on, whatever arrives in these contexts is received.
  void Drain(std::vector<Context> contexts) { draining_ = std::move(contexts); }
  void CancelReceives();

 private:
  struct Handle {
    Operation* operation;
    OperationId id{};
    std::optional<Request> request;
  };

  std::optional<Addressee> Name(const Step& step);
  template <typename Record>
  Record& Enter(std::deque<Record>& records, const Addressee& peer) {
    Record& record = records.emplace_back();
    record.life = &life_;
    record.peer = peer;
    record.serial = records.size();
    record.posted = stage_.world.now();
    return record;
  }
  Receipt& EnterReceipt(const Step& step, const Addressee& source);
  void Track(Operation& operation, const Result<OperationId>& id);
  void Track(Operation& operation, Request request);

  void Send(const Step& step, const Addressee& peer);
  void Receive(const Step& step, const Addressee& source);
  // False if it found nothing.
  bool Probe(const Step& step, const Addressee& source);
  void ReceiveClaimed();
  // These are in actor_access.cc.
  RmaOperation& EnterRma(const Step& step, const Addressee& peer);
  void Transfer(const Step& step, const Addressee& peer);
  void Add(const Step& step, const Addressee& peer);
  void Order(const Step& step, const Addressee& peer);
  void Deregister(const Step& step);

  bool Cancel(Handle& handle);
  void GiveUp(const Step& step);
  void Complete(Operation& operation, const Completion& completion);

  const Stage& stage_;
  Life& life_;

  CompletionQueue queue_;
  Endpoint endpoint_;
  Address address_;
  std::list<Handle> outstanding_;  // Oldest first.
  std::map<const Operation*, std::list<Handle>::iterator> handles_;
  std::deque<std::pair<Message*, MessageId>> claims_;
  std::vector<Context> draining_;
  std::map<PeerId, uint64_t> fences_;
  std::map<size_t, uint64_t> fences_by_host_;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_ACTOR_H_
