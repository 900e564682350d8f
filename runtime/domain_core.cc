#include "runtime/domain_core.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "base/deadline.h"
#include "base/text.h"
#include "process/standard_error.h"
#include "runtime/exit.h"

namespace holdfast {
namespace {

constexpr Duration kProgressOverdue = std::chrono::microseconds(100);
// A reply that takes longer than this may be waiting for our core.
constexpr Duration kYieldAfter = std::chrono::microseconds(30);
// Polls this close together come from a loop that does nothing else.
constexpr Duration kSpinGap = std::chrono::microseconds(10);
// The background thread steps in after the program has been away for between one and three of
// these. Where packets are being lost, a peer may be waiting for a resend all that time.
constexpr Duration kPatience = std::chrono::microseconds(800);
constexpr Duration kPatienceUnderLoss = std::chrono::microseconds(200);
constexpr Duration kLossMemory = std::chrono::milliseconds(200);
constexpr Duration kLongAbsence = std::chrono::milliseconds(12);

constexpr int kTriesToSeize = 1000;  // A millisecond apart.

}  // namespace

Status Inherited() {
  return {StatusCode::kClosed,
          "this object cannot be used: it was inherited through fork(), or the process is exiting"};
}

DomainCore::DomainCore(const DomainOptions& options, std::unique_ptr<Platform> platform)
    : platform_(std::move(platform)), log_(options.log), background_([this] { StandIn(); }) {}

Result<std::shared_ptr<DomainCore>> DomainCore::Open(const DomainOptions& options,
                                                     std::unique_ptr<Platform> platform) {
  std::shared_ptr<DomainCore> core =
      ShareUnlessInherited(new DomainCore(options, std::move(platform)));
  if (options.background_thread) {
    if (Status started = core->background_.Start(); !started.ok()) return started;
  }
  if (core->platform_->real()) {
    CloseAtExit(*core);
    core->closes_at_exit_ = true;
  }
  return core;
}

DomainCore::~DomainCore() {
  if (closes_at_exit_) DoNotCloseAtExit(*this);
  background_.Stop([this] { platform_->Wake(); });
}

std::span<Driver* const> DomainCore::SeizeForExit() {
  // A signal handler may have called exit() while this very thread holds the lock.
  for (int tries = 1; !mutex_.try_lock(); ++tries) {
    if (tries == kTriesToSeize) {
      WriteToStandardError(
          "exit() interrupted a call to holdfast; any message that had not been delivered is given "
          "up");
      for (Driver* driver : drivers_) driver->EndLease();
      return {};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  log_.SwitchToStandardError();
  if (out_of_memory_) return {};
  // Registered memory may be gone too.
  for (Driver* driver : drivers_)
    regions_.ForEachKey([&](RegionKey key) { driver->engine().Revoke(key); });
  regions_.Clear();
  return drivers_;
}

void DomainCore::OnOutOfMemory() {
  if (std::exchange(out_of_memory_, true)) return;
  WriteToStandardError(
      "out of memory; the domain can only be closed, and what it had not delivered is given up");
  for (Driver* driver : drivers_) {
    driver->EndLease();
    driver->AlertQueue();
  }
  waiters_.WakeFollowers();
  WakeLeader();
}

void DomainCore::DeliverLog(Lock& lock) {
  const std::vector<std::string> lines = log_.Take();
  lock.unlock();
  log_.Deliver(lines);
  lock.lock();
}

Result<RegionKey> DomainCore::Register(void* memory, size_t size, const RegionOptions& options) {
  if (inherited()) return Inherited();
  const auto address = reinterpret_cast<uintptr_t>(memory);
  if (size > UINTPTR_MAX - address || (memory == nullptr && size != 0 && size != UINTPTR_MAX)) {
    return Invalid("a region is null, or runs past the end of memory");
  }
  return Enter([&](Lock&) -> Result<RegionKey> {
    const RegionKey key = options.key ? *options.key : RegionKey{platform_->Seed()};
    if (regions_.Add(key,
                     {address, size, options.readable, options.writable, options.first_offset}))
      return key;
    return Invalid("another region has the key that was asked for");
  });
}

void DomainCore::Deregister(RegionKey key) {
  if (inherited()) return;
  EnterToCleanUp(
      [&](Lock&) {
        regions_.Remove(key);
        for (Driver* driver : drivers_) {
          driver->engine().Revoke(key);
          driver->Flush(platform_->Now());
        }
      },
      [](Lock&) {});
}

Time DomainCore::NextPoll() {
  return EnterAlways([&](Lock&) { return Deadline(platform_->Now()); });
}

void DomainCore::ReplaceJobFaults(const FaultRules& rules) {
  EnterAlways([&](Lock&) {
    for (Driver* driver : drivers_) driver->ReplaceJobFaults(rules, platform_->Now());
    NoteNews();
  });
}

void DomainCore::Abort() {
  EnterAlways([&](Lock&) {
    for (Driver* driver : drivers_)
      driver->engine().Abort("is out of reach: this process was killed");
    NoteNews();
  });
}

void DomainCore::Attach(Driver& driver) {
  drivers_.push_back(&driver);
  WakeLeader();
}

void DomainCore::Detach(Lock& lock, Driver& driver) {
  std::erase(drivers_, &driver);
  WakeLeader();
  waiters_.AwaitLeader(lock);
}

bool DomainCore::Progress(Time now) {
  last_attended_ = now;
  const bool moved = RunDrivers(now, /*unattended=*/false);
  // That takes a system call, which is best made by a poll that has nothing else to do.
  if (now >= put_off_at_ + (moved ? patience_ : Duration()))
    PutOffBackground(moved ? platform_->Now() : now);
  return moved;
}

void DomainCore::PutOffBackground(Time now) {
  uint64_t losses = 0;
  for (Driver* driver : drivers_) losses += driver->engine().counters().lost;
  if (std::exchange(losses_seen_, losses) < losses) lossy_until_ = now + kLossMemory;
  patience_ = now < lossy_until_ ? kPatienceUnderLoss : kPatience;
  put_off_at_ = now + patience_;
  background_.SetAlarm(now + 3 * patience_);
}

void DomainCore::ProgressIfOverdue(Time now) {
  if (now - last_attended_ >= kProgressOverdue) Progress(platform_->Now());
}

void DomainCore::SendHeld() {
  LazyTime now(*platform_);
  for (Driver* driver : drivers_) {
    if (!driver->engine().anything_held()) continue;
    driver->engine().Poll(now());
    driver->Flush(now());
  }
}

bool DomainCore::RunDrivers(Time now, bool unattended) {
  if (out_of_memory_) throw std::bad_alloc();  // In another thread, while this one waited.
  bool moved = false;
  for (Driver* driver : drivers_) {
    moved = driver->Progress(now, unattended) || moved;
    if (driver->TakeNewDescriptors()) WakeLeader();
  }
  if (moved || now - last_progress_ > kSpinGap) spinning_since_ = now;
  last_progress_ = now;
  return moved;
}

Time DomainCore::Deadline(Time now) {
  Time deadline = kNever;
  for (Driver* driver : drivers_) deadline = std::min(deadline, driver->Deadline(now));
  return deadline;
}

bool DomainCore::WaitUntil(Lock& lock, Duration timeout, absl::FunctionRef<bool()> done) {
  if (done()) return true;
  Time now = platform_->Now();
  const Time give_up = After(now, std::max(timeout, Duration::zero()));
  Time last_traffic = now;
  ++waiting_callers_;
  const absl::Cleanup stop_waiting = [this] {
    if (--waiting_callers_ == 0 && std::exchange(background_resting_, false))
      PutOffBackground(last_attended_);
  };
  for (;; now = platform_->Now()) {
    if (Progress(now)) last_traffic = now;
    if (done()) return true;
    if (now >= give_up) return false;
    WakeSleepers();
    Pause(lock, now, last_traffic, give_up);
  }
}

void DomainCore::Pause(Lock& lock, Time now, Time last_traffic, Time give_up) {
  if (log_.pending()) {
    DeliverLog(lock);
  } else if (now - last_traffic < platform_->spin()) {
    lock.unlock();
    if (now - last_traffic >= kYieldAfter) std::this_thread::yield();
    lock.lock();
  } else if (waiters_.has_leader()) {
    waiters_.Follow(lock, give_up);
  } else {
    SleepOnTransports(lock, /*for_caller=*/true, give_up);
  }
}

void DomainCore::YieldIfSpinning(Lock& lock) {
  if (last_progress_ - spinning_since_ < kYieldAfter) return;
  WakeSleepers();
  lock.unlock();
  std::this_thread::yield();
  lock.lock();
  last_progress_ = platform_->Now();  // The time away was not the program's work.
  Progress(last_progress_);  // Or a program that yields too would waste this turn on the core.
}

void DomainCore::StandIn() {
  Lock lock(mutex_, std::try_to_lock);
  // One call can outlast the alarm. The program is not away then, and would only lose its core.
  if (lock.owns_lock()) {
    last_seen_attended_ = last_attended_;
  } else {
    lock.lock();
  }
  try {
    while (!(background_resting_ = waiting_callers_ > 0) && !out_of_memory_ &&
           !background_.stopping()) {
      const Time now = platform_->Now();
      const Duration away = now - last_attended_;
      const bool called = std::exchange(last_seen_attended_, last_attended_) != last_attended_;
      if (called || away < kPatienceUnderLoss) return PutOffBackground(now);
      put_off_at_ = {};
      const bool moved = RunDrivers(now, /*unattended=*/true);
      WakeSleepers();
      if (away >= kLongAbsence || NeedsListener(now + away)) {
        SleepOnTransports(lock, /*for_caller=*/false, kNever);
      } else if (moved) {
        lock.unlock();
        lock.lock();
      } else {
        return background_.SetAlarm(now + away);
      }
    }
  } catch (const std::bad_alloc&) {
    OnOutOfMemory();
  }
}

bool DomainCore::NeedsListener(Time until) const {
  return !regions_.empty() || std::ranges::any_of(drivers_, [&](Driver* driver) {
    return driver->NeedsListener(until);
  });
}

void DomainCore::SleepOnTransports(Lock& lock, bool for_caller, Time until) {
  until = std::min(until, Deadline(platform_->Now()));
  leader_descriptors_.clear();
  for (const Driver* driver : drivers_) {
    leader_descriptors_.insert(leader_descriptors_.end(), driver->descriptors().begin(),
                               driver->descriptors().end());
  }
  leader_is_caller_ = for_caller;
  leader_wakes_ = until;
  waiters_.Lead(lock, [&] { platform_->Sleep(leader_descriptors_, until); });
  leader_wakes_ = {};
}

void DomainCore::WakeSleepers() {
  const bool news = std::exchange(news_, false);
  if (news) waiters_.WakeFollowers();
  if (leader_wakes_ != Time() &&
      ((news && leader_is_caller_) || Deadline(platform_->Now()) < leader_wakes_))
    WakeLeader();
}

void DomainCore::WakeLeader() {
  if (std::exchange(leader_wakes_, Time()) != Time()) platform_->Wake();
}

}  // namespace holdfast
