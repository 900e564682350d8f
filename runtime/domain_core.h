#ifndef HOLDFAST_RUNTIME_DOMAIN_CORE_H_
#define HOLDFAST_RUNTIME_DOMAIN_CORE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "holdfast/domain.h"
#include "holdfast/region.h"
#include "onesided/regions.h"
#include "process/generation.h"
#include "process/waiters.h"
#include "runtime/background_thread.h"
#include "runtime/driver.h"
#include "runtime/log.h"
#include "runtime/platform.h"

namespace holdfast {

// A domain's lock, and who makes progress under it.
//
// Whichever thread is in the domain drives all its endpoints. Of those that wait, the leader sleeps
// on the transports. The background thread steps in once the program has been away for a
// millisecond or two. It shares the program's core, so at first it only looks in, at growing
// intervals. It becomes one more waiter when a timer is due, when a peer or the program counts on
// its promptness, or when the program has been away for long.
//
// If memory runs out under the lock, an engine may be left half-way through a change. So from then
// on no engine is run, and every call throws std::bad_alloc, in whichever thread it happened first.
class DomainCore {
 public:
  using Lock = Waiters::Lock;

  static Result<std::shared_ptr<DomainCore>> Open(const DomainOptions& options,
                                                  std::unique_ptr<Platform> platform);
  static Domain Handle(std::shared_ptr<DomainCore> core) { return Domain(std::move(core)); }
  ~DomainCore();

  // In a child of fork(), the lock may be held by a thread that does not exist. Touch nothing.
  bool inherited() const { return generation_ != ProcessGeneration(); }

  // Returns `call(lock)`, under the lock. On the way out it wakes any sleeper whose reason to sleep
  // has changed, and hands the log to the program.
  template <typename Call>
  auto Enter(Call call) {
    if (killed_) [[unlikely]]
      platform_->BeforeCallOnKilled();
    return EnterAlways(call);
  }

  // The same for the simulator's own calls.
  template <typename Call>
  auto EnterAlways(Call call) {
    mutex_.lock();
    Lock lock(mutex_, std::adopt_lock);
    const Leaving leaving{*this, lock};
    try {
      if (out_of_memory_) throw std::bad_alloc();
      return call(lock);
    } catch (const std::bad_alloc&) {
      OnOutOfMemory();
      throw;
    }
  }

  // The same for destructors. If memory runs out, or has, `instead(lock)` is called, and must
  // neither allocate nor run an engine.
  template <typename Call, typename Instead>
  void EnterToCleanUp(Call call, Instead instead) noexcept {
    try {
      EnterAlways(call);
    } catch (const std::bad_alloc&) {
      Lock lock(mutex_);
      instead(lock);
    }
  }

  // Takes the lock for good, and returns the endpoints that can still be closed.
  std::span<Driver* const> SeizeForExit();
  Platform& platform() { return *platform_; }
  Log& log() { return log_; }
  const Regions& regions() const { return regions_; }

  Result<RegionKey> Register(void* memory, size_t size, const RegionOptions& options);
  void Deregister(RegionKey key);

  // For the simulator.
  Time NextPoll();
  // Fails all that every endpoint has outstanding, and refuses further calls on them.
  void Abort();
  void MarkAsKilled() { killed_ = true; }
  void ReplaceJobFaults(const FaultRules& rules);

  // The rest need the lock.

  void Attach(Driver& driver);
  // On return, no thread is using the driver or its descriptor.
  void Detach(Lock& lock, Driver& driver);

  // Something that a waiter may be waiting for has happened.
  void NoteNews() { news_ = true; }

  // True if any datagram moved.
  bool Progress(Time now);
  // For calls that do not poll: keeps acks flowing under a program that only ever posts.
  void ProgressIfOverdue(Time now);
  // Lets go the messages that wait for others to share a datagram with. It reads no transport.
  void SendHeld();
  Time Deadline(Time now);

  // Makes progress until `done`, at least once unless it is so already. False at the timeout.
  bool WaitUntil(Lock& lock, Duration timeout, absl::FunctionRef<bool()> done);
  // After a poll that found nothing. Open MPI waits for a send in a loop that never yields, though
  // the peer that it waits for may need this very core.
  void YieldIfSpinning(Lock& lock);

 private:
  struct Leaving {
    ~Leaving() {
      if (domain.news_ || domain.leader_wakes_ != Time()) domain.WakeSleepers();
      if (domain.log_.pending()) domain.DeliverLog(lock);
    }

    DomainCore& domain;
    Lock& lock;
  };

  DomainCore(const DomainOptions& options, std::unique_ptr<Platform> platform);

  bool RunDrivers(Time now, bool unattended);
  void PutOffBackground(Time now);
  void StandIn();
  bool NeedsListener(Time until) const;
  void Pause(Lock& lock, Time now, Time last_traffic, Time give_up);
  void SleepOnTransports(Lock& lock, bool for_caller, Time until);
  void DeliverLog(Lock& lock);
  void OnOutOfMemory();
  void WakeSleepers();
  void WakeLeader();

  const uint64_t generation_ = ProcessGeneration();
  const std::unique_ptr<Platform> platform_;
  FairMutex mutex_;
  bool killed_ = false;  // Only in a simulation, and so it needs no lock.
  bool out_of_memory_ = false;
  bool closes_at_exit_ = false;

  std::vector<Driver*> drivers_;
  Regions regions_;
  Log log_;
  Time last_progress_;
  Time last_attended_;       // The same, by the program.
  Time last_seen_attended_;  // That time, as the background thread last saw it.
  Time put_off_at_;          // When the background thread's alarm must next be put off.
  Duration patience_{};
  uint64_t losses_seen_ = 0;
  Time lossy_until_;
  Time spinning_since_;  // Since when polls have followed each other closely, and moved nothing.
  bool news_ = false;
  int waiting_callers_ = 0;

  Waiters waiters_;
  bool leader_is_caller_ = false;
  Time leader_wakes_;  // Time() if there is no leader, or it has been woken.
  std::vector<int> leader_descriptors_;
  bool background_resting_ = false;
  BackgroundThread background_;
};

// Shares an object that a child of fork() must leak: its destructor would lock, send or join.
template <typename T>
std::shared_ptr<T> ShareUnlessInherited(T* object) {
  return std::shared_ptr<T>(object, [generation = ProcessGeneration()](T* doomed) {
    if (generation == ProcessGeneration()) delete doomed;
  });
}

// The refusal of any call on an inherited object.
[[gnu::cold]] Status Inherited();

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_DOMAIN_CORE_H_
