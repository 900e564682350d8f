#ifndef HOLDFAST_ENGINE_LIFECYCLE_H_
#define HOLDFAST_ENGINE_LIFECYCLE_H_

#include <cstddef>
#include <string_view>

#include "base/ring.h"
#include "engine/parts.h"

namespace holdfast {

// Moves peers from unknown to unused, linked, ended and forgotten, and keeps every other part of
// the endpoint in step with each move. Others decide when.
class Lifecycle {
 public:
  explicit Lifecycle(EngineParts& parts) : parts_(parts) {}

  size_t links() const { return links_; }

  // Null at the limit, if no stranger that has ended can be forgotten to make room.
  Peer* Create(const Address& address);

  // Links an unused peer, and starts the handshake. Does nothing to any other.
  void Use(Peer& peer);
  // Finds out whether the peer is still there, if it has not ended.
  void Enquire(Peer& peer);
  // The same for every peer that the program did not add, so that the dead can make room.
  void EnquireAfterStrangers();
  // Starts the handshake again, with a new nonce.
  void Redial(Peer& peer);
  // `theirs` is a signal of the peer's, and `rail` the one that it came by.
  void BeginSession(Peer& peer, SessionIds ids, const wire::Signal& theirs, wire::RailId rail);
  void BeginSessionWithSelf(Peer& peer);

  // Gives the peer its fate, "peer <locator> `what_happened`", and fails what waits on it. With a
  // reason, it is also sent a reset.
  void End(Peer& peer, StatusCode code, std::string_view what_happened,
           wire::Signal::Reason reset = wire::Signal::Reason::kNone);
  // Hands what waits on an alias to the peer that it turned out to name.
  void Merge(Peer& alias, Peer& real);
  void Remove(Peer& peer);

 private:
  void ForgetOldestStranger();
  void MakeLink(Peer& peer);
  void DropLink(Peer& peer);
  void Announce(Completion::Kind kind, const Peer& peer, uint32_t abandoned = 0) const;

  EngineParts& parts_;
  size_t links_ = 0;
  Ring<PeerId> ended_strangers_;  // Oldest first; bounded by Limits::peers.
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_LIFECYCLE_H_
