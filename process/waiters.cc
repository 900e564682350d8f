#include "process/waiters.h"

namespace holdfast {

void Waiters::Follow(Lock& lock, Time until) {
  ++followers_;
  woken_.wait_until(lock, until);
  --followers_;
}

void Waiters::AwaitLeader(Lock& lock) {
  // A signal handler has called exit(), so the sleep that it interrupted will never end.
  if (leader_ == std::this_thread::get_id()) EndTerm();
  for (const uint64_t before = terms_ended_; has_leader() && terms_ended_ == before;)
    Follow(lock, kNever);
}

void Waiters::EndTerm() {
  leader_ = {};
  ++terms_ended_;
  WakeFollowers();
}

}  // namespace holdfast
