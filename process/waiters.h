#ifndef HOLDFAST_PROCESS_WAITERS_H_
#define HOLDFAST_PROCESS_WAITERS_H_

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "holdfast/time.h"
#include "process/fair_mutex.h"

namespace holdfast {

// The threads that wait for events under one lock (the leader/followers pattern). Only one can
// sleep on the source of the events, such as a set of sockets. The others sleep on a condition
// variable, and are woken when that one returns, since one of them may have to take over.
//
// Every call needs the lock.
class Waiters {
 public:
  using Lock = std::unique_lock<FairMutex>;

  bool has_leader() const { return leader_ != std::thread::id(); }

  // Runs `sleep` without the lock. There must be no leader yet.
  template <typename Sleep>
  void Lead(Lock& lock, Sleep sleep) {
    struct Term {
      ~Term() {
        lock.lock();
        waiters.EndTerm();
      }
      Waiters& waiters;
      Lock& lock;
    };
    leader_ = std::this_thread::get_id();
    lock.unlock();
    const Term term{*this, lock};
    sleep();
  }

  // Returns at `until`, when the leader does, or at WakeFollowers(). It may return sooner.
  void Follow(Lock& lock, Time until);
  void WakeFollowers() {
    if (followers_ > 0) woken_.notify_all();
  }

  // Returns once the present leader, if any, has returned. The caller must have woken it.
  void AwaitLeader(Lock& lock);

 private:
  void EndTerm();

  std::thread::id leader_;
  uint64_t terms_ended_ = 0;
  int followers_ = 0;
  std::condition_variable_any woken_;
};

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_WAITERS_H_
