#ifndef HOLDFAST_PROVIDER_DISPATCHER_H_
#define HOLDFAST_PROVIDER_DISPATCHER_H_

#include <array>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "holdfast/completion_queue.h"
#include "process/fair_mutex.h"
#include "process/waiters.h"

namespace holdfast::provider {

// What the user data of every completion points to.
class Handler {
 public:
  virtual void Handle(const Completion& completion) = 0;

 protected:
  ~Handler() = default;
};

// Has work that no completion calls for, and so is asked at every poll.
class Chore {
 public:
  // True if it must be asked again soon.
  virtual bool Poll() = 0;

 protected:
  ~Chore() = default;
};

// One domain's lock, and the one holdfast queue that all its endpoints report to. Whoever reads a
// libfabric queue or counter hands every completion to its handler, so none waits for another.
//
// Completions are taken only under the lock, and so are handled in order.
class Dispatcher {
 public:
  using Lock = Waiters::Lock;

  explicit Dispatcher(holdfast::CompletionQueue queue) : queue_(std::move(queue)) {}

  holdfast::CompletionQueue& queue() { return queue_; }

  // Every call takes it, even under FI_THREAD_DOMAIN: control calls may come from any thread, and
  // MPICH does close a memory region beside another thread's send.
  Lock Enter() {
    mutex_.lock();
    return {mutex_, std::adopt_lock};
  }

  // The rest need the lock.

  void Add(Chore& chore) { chores_.push_back(&chore); }
  void Remove(Chore& chore) { std::erase(chores_, &chore); }

  // Makes progress, and handles some completions. True if there may be more.
  bool Poll();
  // Handles all that there are.
  void Drain() {
    while (Poll()) {
    }
  }
  // The same, but it lets a close go on once memory has run out. Nothing is handled after that.
  void DrainBeforeClose() noexcept;
  // Call it for each post. A program that has only counters, and does not read them, would
  // otherwise pile up completions.
  void NotePost() {
    if (++posts_ % kPostsBetweenDrains == 0) Drain();
  }
  // A send has been reported complete without a poll. holdfast may be holding it for the next one,
  // and a program that learns of the completion may make no other call for a long time.
  void NoteEarlyCompletion() { owes_poll_ = true; }
  bool owes_poll() const { return owes_poll_; }
  // Entries with peers' CQ data have been queued, or read. Past a limit, such peers are held back.
  void CountRemoteEntries(ptrdiff_t change);
  // Polls until `done`. False if `timeout_ms` passes first; a negative one never does.
  bool WaitUntil(Lock& lock, int timeout_ms, absl::FunctionRef<bool()> done);
  // Something that a waiter may be waiting for has happened.
  void Notify();

 private:
  static constexpr unsigned kPostsBetweenDrains = 4096;

  holdfast::CompletionQueue queue_;
  FairMutex mutex_;
  Waiters waiters_;
  std::vector<Chore*> chores_;
  bool chores_wait_ = false;
  bool out_of_memory_ = false;
  bool owes_poll_ = false;
  unsigned posts_ = 0;
  size_t remote_entries_ = 0;
  std::array<Completion, 64> batch_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_DISPATCHER_H_
