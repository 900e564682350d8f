#include "runtime/domain_core.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/deadline.h"
#include "base/text.h"

namespace holdfast {
namespace {

constexpr Duration kProgressOverdue = std::chrono::microseconds(100);
// A reply that takes longer than this may be waiting for our core.
constexpr Duration kYieldAfter = std::chrono::microseconds(30);
// Polls this close together come from a loop that does nothing else.
constexpr Duration kSpinGap = std::chrono::microseconds(10);

}  // namespace

Status Inherited() {
  return {StatusCode::kClosed, "this object was inherited through fork(), and cannot be used"};
}

DomainCore::Access::Access(DomainCore& domain)
    : domain_(domain), lock_(domain.mutex_, std::defer_lock) {
  Lock();
}

// A mutex is not fair, and a thread that polls in a loop would win it every time. So a newcomer
// first lets those that are already blocked have their turn.
void DomainCore::Access::Lock() {
  if (domain_.contenders_.load(std::memory_order_relaxed) > 0) {
    std::this_thread::yield();
  } else if (lock_.try_lock()) {
    return;
  }
  ++domain_.contenders_;
  lock_.lock();
  --domain_.contenders_;
}

void DomainCore::Access::DeliverLog() {
  const std::vector<std::string> lines = domain_.log_.Take();
  lock_.unlock();
  for (const std::string& line : lines) domain_.log_.callback()(line);
  Lock();
}

DomainCore::DomainCore(const DomainOptions& options, std::unique_ptr<Platform> platform)
    : platform_(std::move(platform)),
      log_(options.log),
      background_([this] { return StandIn(); }) {}

Result<std::shared_ptr<DomainCore>> DomainCore::Open(const DomainOptions& options,
                                                     std::unique_ptr<Platform> platform) {
  std::shared_ptr<DomainCore> core =
      ShareUnlessInherited(new DomainCore(options, std::move(platform)));
  if (options.background_thread) {
    if (Status started = core->background_.Start(); !started.ok()) return started;
  }
  return core;
}

DomainCore::~DomainCore() {
  background_.Stop([this] { platform_->Wake(); });
}

Result<RegionKey> DomainCore::Register(void* memory, size_t size, const RegionOptions& options) {
  if (inherited()) return Inherited();
  const auto address = reinterpret_cast<uintptr_t>(memory);
  if (size > UINTPTR_MAX - address || (memory == nullptr && size != 0 && size != UINTPTR_MAX)) {
    return Invalid("a region is null, or runs past the end of memory");
  }
  const Access access(*this);
  const RegionKey key = options.key ? *options.key : RegionKey{platform_->Seed()};
  if (regions_.Add(key, {address, size, options.readable, options.writable})) return key;
  return Invalid(absl::StrFormat("another region has the key %#x", static_cast<uint64_t>(key)));
}

void DomainCore::Deregister(RegionKey key) {
  if (inherited()) return;
  const Access access(*this);
  regions_.Remove(key);
  for (Pump* pump : pumps_) {
    pump->engine().Revoke(key);
    pump->Flush(platform_->Now());
  }
}

Time DomainCore::NextPoll() {
  const Access access(*this);
  return Deadline(platform_->Now());
}

void DomainCore::Abort() {
  const Access access(*this);
  for (Pump* pump : pumps_) pump->engine().Abort();
  NoteNews();
}

void DomainCore::Attach(Pump& pump) {
  pumps_.push_back(&pump);
  WakeTransportSleeper();
}

void DomainCore::Detach(Access& access, Pump& pump) {
  std::erase(pumps_, &pump);
  if (sleeper_ == Sleeper::kNone) return;
  WakeTransportSleeper();
  ++followers_;
  followers_wake_.wait(access.lock_,
                       [&, before = sleeps_ended_] { return sleeps_ended_ != before; });
  --followers_;
}

bool DomainCore::Progress(Time now) {
  background_.NoteActivity();
  return RunPumps(now, /*unattended=*/false);
}

void DomainCore::ProgressIfOverdue(Time now) {
  if (now - last_progress_ >= kProgressOverdue) Progress(platform_->Now());
}

bool DomainCore::RunPumps(Time now, bool unattended) {
  bool moved = false;
  for (Pump* pump : pumps_) moved = pump->Progress(now, unattended) || moved;
  if (moved || now - last_progress_ > kSpinGap) spinning_since_ = now;
  last_progress_ = now;
  return moved;
}

Time DomainCore::Deadline(Time now) {
  Time deadline = kNever;
  for (Pump* pump : pumps_) deadline = std::min(deadline, pump->Deadline(now));
  return deadline;
}

bool DomainCore::WaitUntil(Access& access, Duration timeout, absl::FunctionRef<bool()> done) {
  if (done()) return true;
  Time now = platform_->Now();
  const Time give_up = After(now, std::max(timeout, Duration::zero()));
  Time last_traffic = now;
  bool finished = false;
  ++waiting_callers_;
  for (;; now = platform_->Now()) {
    if (Progress(now)) last_traffic = now;
    finished = done();
    if (finished || now >= give_up) break;
    WakeSleepers();
    Pause(access, now, last_traffic, give_up);
  }
  if (--waiting_callers_ == 0 && std::exchange(background_resting_, false)) background_.Resume();
  return finished;
}

void DomainCore::Pause(Access& access, Time now, Time last_traffic, Time give_up) {
  if (log_.pending()) {
    access.DeliverLog();
  } else if (now - last_traffic < platform_->spin()) {
    access.lock_.unlock();
    if (now - last_traffic >= kYieldAfter) std::this_thread::yield();
    access.Lock();
  } else if (sleeper_ == Sleeper::kNone) {
    SleepOnTransports(access, Sleeper::kCaller, give_up);
  } else {
    ++followers_;
    followers_wake_.wait_until(access.lock_, give_up);
    --followers_;
  }
}

void DomainCore::YieldIfSpinning(Access& access) {
  if (last_progress_ - spinning_since_ < kYieldAfter) return;
  WakeSleepers();
  access.lock_.unlock();
  std::this_thread::yield();
  access.Lock();
  last_progress_ = platform_->Now();  // The time away was not the program's work.
  Progress(last_progress_);  // Or a program that yields too would waste this turn on the core.
}

bool DomainCore::StandIn() {
  Access access(*this);
  access.by_caller_ = false;
  background_resting_ = waiting_callers_ > 0;
  if (background_resting_) return false;
  RunPumps(platform_->Now(), /*unattended=*/true);
  WakeSleepers();
  SleepOnTransports(access, Sleeper::kBackground, kNever);
  return true;
}

void DomainCore::SleepOnTransports(Access& access, Sleeper who, Time until) {
  until = std::min(until, Deadline(platform_->Now()));
  sleeper_ = who;
  sleeper_wakes_ = until;
  sleeper_descriptors_.clear();
  for (const Pump* pump : pumps_) {
    sleeper_descriptors_.insert(sleeper_descriptors_.end(), pump->descriptors().begin(),
                                pump->descriptors().end());
  }

  access.lock_.unlock();
  platform_->Sleep(sleeper_descriptors_, until);
  access.Lock();

  sleeper_ = Sleeper::kNone;
  ++sleeps_ended_;
  if (followers_ > 0) followers_wake_.notify_all();  // One of them may have to take over.
}

void DomainCore::WakeSleepers() {
  const bool news = std::exchange(news_, false);
  if (news && followers_ > 0) followers_wake_.notify_all();
  if (sleeper_ == Sleeper::kNone || sleeper_wakes_ == Time()) return;
  if ((news && sleeper_ == Sleeper::kCaller) || Deadline(platform_->Now()) < sleeper_wakes_) {
    WakeTransportSleeper();
  }
}

void DomainCore::WakeTransportSleeper() {
  if (sleeper_ != Sleeper::kNone && std::exchange(sleeper_wakes_, Time()) != Time())
    platform_->Wake();
}

}  // namespace holdfast
