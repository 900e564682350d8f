#ifndef HOLDFAST_RUNTIME_DOMAIN_CORE_H_
#define HOLDFAST_RUNTIME_DOMAIN_CORE_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "holdfast/domain.h"
#include "holdfast/region.h"
#include "onesided/regions.h"
#include "runtime/background_thread.h"
#include "runtime/log.h"
#include "runtime/platform.h"
#include "runtime/pump.h"
#include "transports/descriptor.h"

namespace holdfast {

// A domain's lock, and who makes progress under it.
//
// Whichever thread is in the domain drives all its endpoints. Of those that wait, one sleeps on the
// transports and the others on a condition variable. The background thread is one more such waiter,
// which steps in only while no caller does.
class DomainCore {
 public:
  // Holds the lock. On the way out it wakes any sleeper whose reason to sleep has changed, and
  // hands the log to the program.
  class Access {
   public:
    explicit Access(DomainCore& domain);
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access() {
      domain_.WakeSleepers();
      if (by_caller_ && domain_.log_.pending()) DeliverLog();
    }

   private:
    friend class DomainCore;
    void Lock();
    void DeliverLog();

    DomainCore& domain_;
    std::unique_lock<std::mutex> lock_;
    bool by_caller_ = true;
  };

  static Result<std::shared_ptr<DomainCore>> Open(const DomainOptions& options,
                                                  std::unique_ptr<Platform> platform);
  static Domain Handle(std::shared_ptr<DomainCore> core) { return Domain(std::move(core)); }
  ~DomainCore();

  // In a child of fork(), the lock may be held by a thread that does not exist. Touch nothing.
  bool inherited() const { return fork_generation_ != ForkGeneration(); }
  Platform& platform() { return *platform_; }
  Log& log() { return log_; }
  const Regions& regions() const { return regions_; }

  Result<RegionKey> Register(void* memory, size_t size, const RegionOptions& options);
  void Deregister(RegionKey key);

  // For the simulator.
  Time NextPoll();
  // Fails all that every endpoint has outstanding, and refuses further calls on them.
  void Abort();

  // The rest need an Access.

  void Attach(Pump& pump);
  // On return, no thread is using the pump or its descriptor.
  void Detach(Access& access, Pump& pump);

  // Something that a waiter may be waiting for has happened.
  void NoteNews() { news_ = true; }

  // True if any datagram moved.
  bool Progress(Time now);
  // For calls that do not poll: keeps acks flowing under a program that only ever posts.
  void ProgressIfOverdue(Time now);
  Time Deadline(Time now);

  // Makes progress until `done`, at least once unless it is so already. False at the timeout.
  bool WaitUntil(Access& access, Duration timeout, absl::FunctionRef<bool()> done);
  // After a poll that found nothing. Open MPI waits for a send in a loop that never yields, though
  // the peer that it waits for may need this very core.
  void YieldIfSpinning(Access& access);

 private:
  enum class Sleeper { kNone, kCaller, kBackground };

  DomainCore(const DomainOptions& options, std::unique_ptr<Platform> platform);

  bool RunPumps(Time now, bool unattended);
  bool StandIn();
  void Pause(Access& access, Time now, Time last_traffic, Time give_up);
  void SleepOnTransports(Access& access, Sleeper who, Time until);
  void WakeSleepers();
  void WakeTransportSleeper();

  const uint64_t fork_generation_ = ForkGeneration();
  const std::unique_ptr<Platform> platform_;
  std::mutex mutex_;
  std::atomic<int> contenders_ = 0;  // Threads that are blocked on `mutex_`.

  std::vector<Pump*> pumps_;
  Regions regions_;
  Log log_;
  Time last_progress_;
  Time spinning_since_;  // Since when polls have followed each other closely, and moved nothing.
  bool news_ = false;
  int waiting_callers_ = 0;

  Sleeper sleeper_ = Sleeper::kNone;
  Time sleeper_wakes_;  // Time() once it has been woken.
  uint64_t sleeps_ended_ = 0;
  std::vector<int> sleeper_descriptors_;
  int followers_ = 0;
  std::condition_variable followers_wake_;

  bool background_resting_ = false;
  BackgroundThread background_;
};

// Shares an object that a child of fork() must leak: its destructor would lock, send or join.
template <typename T>
std::shared_ptr<T> ShareUnlessInherited(T* object) {
  return std::shared_ptr<T>(object, [generation = ForkGeneration()](T* doomed) {
    if (generation == ForkGeneration()) delete doomed;
  });
}

// The refusal of any call on an inherited object.
Status Inherited();

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_DOMAIN_CORE_H_
