#ifndef HOLDFAST_PROVIDER_DISPATCHER_H_
#define HOLDFAST_PROVIDER_DISPATCHER_H_

#include <array>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "holdfast/completion_queue.h"

namespace holdfast::provider {

// What the user data of every completion points to.
class Handler {
 public:
  virtual void Handle(const Completion& completion) = 0;

 protected:
  ~Handler() = default;
};

// One domain's lock, and the one holdfast queue that all its endpoints report to. Whoever reads a
// libfabric queue or counter hands every completion to its handler, so none waits for another.
//
// Completions are taken only under the lock, and so are handled in order. Of the threads that wait,
// one does so inside holdfast and the others on a condition variable.
class Dispatcher {
 public:
  using Lock = std::unique_lock<std::mutex>;

  // `serialized` says that the program makes one call at a time: FI_THREAD_DOMAIN.
  Dispatcher(holdfast::CompletionQueue queue, bool serialized)
      : queue_(std::move(queue)), serialized_(serialized) {}

  holdfast::CompletionQueue& queue() { return queue_; }
  Lock Enter() { return Lock(mutex_); }
  // For the calls that are made for every message, and do not wait.
  Lock EnterBriefly() { return serialized_ ? Lock() : Enter(); }

  // The rest need the lock.

  // Makes progress, and handles some completions. True if there may be more.
  bool Poll();
  // Handles all that there are.
  void Drain() {
    while (Poll()) {
    }
  }
  // Polls until `done`. False if `timeout_ms` passes first; a negative one never does.
  bool WaitUntil(Lock& lock, int timeout_ms, absl::FunctionRef<bool()> done);
  // Something that a waiter may be waiting for has happened.
  void Notify();

 private:
  holdfast::CompletionQueue queue_;
  bool serialized_;
  std::mutex mutex_;
  std::condition_variable followers_;
  int waiters_ = 0;
  bool leader_waiting_ = false;
  std::array<Completion, 64> batch_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_DISPATCHER_H_
