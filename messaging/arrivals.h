#ifndef HOLDFAST_MESSAGING_ARRIVALS_H_
#define HOLDFAST_MESSAGING_ARRIVALS_H_

#include <cstdint>

#include "base/block_pool.h"
#include "base/list.h"
#include "base/pool.h"
#include "connection/per_peer.h"
#include "holdfast/limits.h"
#include "messaging/arrival.h"
#include "messaging/credit.h"

namespace holdfast {

// Owns the messages that have arrived, and is the receiver's half of the message protocols: it
// grants credit, pulls payloads and answers senders. It knows nothing of receives.
class Arrivals {
 public:
  Arrivals(const Limits& limits, const ConnectionTable& connections)
      : connections_(connections), credit_(limits), blocks_(limits.unexpected_bytes) {}

  // The byte credit to promise in a handshake. It is kept for the peer until the connection closes.
  uint32_t FirstCredit(const Connection& connection);
  void OnOpen(const Connection& connection);

  // Null if the peer had no credit for the message.
  Arrival* Create(Connection& from, OperationNumber number, const wire::MessageHeader& header);
  void Destroy(Arrival& arrival);
  // The same as both, for an eager message that is received as it arrives.
  [[nodiscard]] bool Pass(Connection& from, uint64_t size);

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

  [[nodiscard]] bool OnYield(const Connection& from, uint64_t bytes);
  // Takes back the peer's credit.
  void OnClosed(const Connection& connection);
  void OnRemoved(const Connection& connection) { sources_.Erase(connection); }

  // How many of the peer's messages are here.
  size_t held_messages(const Connection& from) const {
    const Source* source = sources_.Find(from);
    return source != nullptr ? source->held_messages : 0;
  }

  static MessageId IdOf(const Arrival& arrival) {
    return MessageId{Pool<Arrival>::HandleOf(arrival)};
  }
  Arrival* Find(MessageId id) const { return pool_.Find(static_cast<uint64_t>(id)); }
  template <typename Visit>
  void ForEach(Visit visit) const {
    pool_.ForEach(visit);
  }

 private:
  struct Source {
    CreditAccount credit;
    uint32_t held_messages = 0;
  };

  // Null unless the peer can still be told or asked anything.
  Connection* Established(PeerId id) const;
  void Tell(PeerId id, const wire::Control& control);
  void TopUpBytes(CreditAccount& account, uint64_t cost, bool starved);
  void TopUpHeaders(Connection& connection, Source& source);
  void Recall(const CreditAccount* needy);
  void Fetch();

  const ConnectionTable& connections_;
  PerPeer<Source> sources_;
  CreditPool credit_;
  BlockPool blocks_;
  List<Arrival, Arrival> to_fetch_;
  Pool<Arrival> pool_;
};

}  // namespace holdfast

#endif  // HOLDFAST_MESSAGING_ARRIVALS_H_
