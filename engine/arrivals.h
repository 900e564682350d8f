#ifndef HOLDFAST_ENGINE_ARRIVALS_H_
#define HOLDFAST_ENGINE_ARRIVALS_H_

#include <cstdint>

#include "base/block_pool.h"
#include "base/list.h"
#include "base/pool.h"
#include "engine/agenda.h"
#include "engine/arrival.h"
#include "engine/credit.h"
#include "engine/peer_table.h"
#include "holdfast/limits.h"
#include "wire/frames.h"

namespace holdfast {

// Owns the messages that have arrived, and is the receiver's half of the message protocols: it
// grants credit, pulls payloads and answers senders. It knows nothing of receives.
class Arrivals {
 public:
  Arrivals(const Limits& limits, PeerTable& peers, Agenda& agenda)
      : peers_(peers), agenda_(agenda), credit_(limits), blocks_(limits.unexpected_bytes) {}

  // Null if the peer had no credit for the message.
  Arrival* Create(Peer& peer, OperationNumber number, const wire::MessageHeader& header);
  void Destroy(Arrival& arrival);

  // Gives the message a block of its own, for a payload that no receive is ready for.
  void Store(Arrival& arrival) { arrival.block = blocks_.Take(arrival.size); }
  // Pulls and stores a short message's payload as soon as there is room, so that its send does not
  // wait for a receive.
  void FetchWhenPossible(Arrival& arrival);
  // Asks for the first `size` bytes of a payload that is at its sender.
  void Pull(Arrival& arrival, uint64_t size);

  // Each tells the sender, if it is waiting to know.
  void OnMatched(Arrival& arrival);
  void OnDeclined(Arrival& arrival);

  [[nodiscard]] bool OnYield(Peer& peer, uint64_t bytes);
  // The peer must have no session any more, and still have its link.
  void OnSessionEnded(Peer& peer);

  static MessageId IdOf(const Arrival& arrival) {
    return MessageId{Pool<Arrival>::HandleOf(arrival)};
  }
  Arrival* Find(MessageId id) const { return pool_.Find(static_cast<uint64_t>(id)); }
  template <typename Visit>
  void ForEach(Visit visit) const {
    pool_.ForEach(visit);
  }

 private:
  void Tell(PeerId id, const wire::Control& control);
  void TopUpBytes(CreditAccount& account, uint64_t cost, bool starved);
  void TopUpHeaders(Peer& peer);
  void Recall(const CreditAccount* needy);
  void Fetch();

  PeerTable& peers_;
  Agenda& agenda_;
  CreditPool credit_;
  BlockPool blocks_;
  List<Arrival, Arrival> to_fetch_;
  Pool<Arrival> pool_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_ARRIVALS_H_
