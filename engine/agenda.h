#ifndef HOLDFAST_ENGINE_AGENDA_H_
#define HOLDFAST_ENGINE_AGENDA_H_

#include <algorithm>
#include <chrono>

#include "base/list.h"
#include "base/timer_queue.h"
#include "engine/peer.h"
#include "holdfast/time.h"

namespace holdfast {

// Which peers need attention, and when. Only those are ever visited, in turn, so polling costs the
// same however many peers are idle.
class Agenda {
 public:
  void Now(Peer& peer) {
    if (!due_.Linked(peer)) due_.PushBack(peer);
  }
  // At the caller's next poll, or after kMaxHold if it stays away.
  void Soon(Peer& peer, Time now) {
    if (!held_.Linked(peer)) held_.PushBack(peer);
    held_until_ = std::min(held_until_, now + kMaxHold);
  }
  // At the next poll, which is due at once. It keeps bookkeeping out of a message's latency.
  void Next(Peer& peer, Time now) { Soon(peer, now - kMaxHold); }

  // Replaces the peer's deadline.
  void At(Peer& peer, Time deadline) { timers_.Set(peer, deadline); }

  void Forget(Peer& peer) {
    due_.Remove(peer);
    held_.Remove(peer);
    At(peer, kNever);
  }

  // Makes due whatever was held, or has reached its deadline.
  void Advance(Time now) {
    while (Peer* peer = held_.PopFront()) Now(*peer);
    held_until_ = kNever;
    while (Timer* timer = timers_.PopDue(now)) Now(static_cast<Peer&>(*timer));
  }

  Peer* PopDue() { return due_.PopFront(); }
  bool any_due() const { return !due_.empty(); }
  Time deadline() const { return any_due() ? Time() : std::min(held_until_, timers_.next()); }

 private:
  static constexpr Duration kMaxHold = std::chrono::milliseconds(1);

  List<Peer, Due> due_;
  List<Peer, Held> held_;
  Time held_until_ = kNever;
  TimerQueue timers_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_AGENDA_H_
