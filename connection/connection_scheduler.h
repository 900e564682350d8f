#ifndef HOLDFAST_CONNECTION_CONNECTION_SCHEDULER_H_
#define HOLDFAST_CONNECTION_CONNECTION_SCHEDULER_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/list.h"
#include "base/timer_queue.h"
#include "holdfast/time.h"

namespace holdfast {

// Which connections need service, and when. Only those are ever visited, in turn, so polling costs
// the same however many are idle.
class ConnectionScheduler {
 public:
  // Derive from this to be scheduled. Forget() it before it is destroyed.
  class Client : public Timer, public ListNode<struct Due>, public ListNode<struct Held> {};

  void Now(Client& client) {
    if (!due_.Linked(client)) due_.PushBack(client);
  }
  // At the program's next poll, or after kMaxHold if it makes none.
  void Soon(Client& client, Time now) {
    if (!held_.Linked(client)) held_.PushBack(client);
    held_until_ = std::min(held_until_, now + kMaxHold);
  }
  // At the next poll, which is due at once. This keeps bookkeeping out of a message's latency.
  void NextPoll(Client& client, Time now) { Soon(client, now - kMaxHold); }
  // Replaces the client's deadline.
  void At(Client& client, Time deadline) { timers_.Set(client, deadline); }
  void Forget(Client& client) {
    due_.Remove(client);
    held_.Remove(client);
    At(client, kNever);
  }

  // Makes due whatever was held, or has reached its deadline.
  void Poll(Time now) {
    ++polls_;
    last_poll_ = now;
    while (Client* client = held_.PopFront()) Now(*client);
    held_until_ = kNever;
    while (Timer* timer = timers_.PopDue(now)) Now(static_cast<Client&>(*timer));
  }
  bool any_held() const { return !held_.empty(); }
  uint64_t polls() const { return polls_; }
  Time last_poll() const { return last_poll_; }

  Client* PopDue() { return due_.PopFront(); }
  bool any_due() const { return !due_.empty(); }
  Time deadline() const { return any_due() ? Time() : std::min(held_until_, timers_.next()); }

 private:
  static constexpr Duration kMaxHold = std::chrono::milliseconds(1);

  List<Client, Due> due_;
  List<Client, Held> held_;
  Time held_until_ = kNever;
  TimerQueue timers_;
  uint64_t polls_ = 0;
  Time last_poll_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_CONNECTION_SCHEDULER_H_
