#include "runtime/exit.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <new>
#include <span>
#include <thread>
#include <vector>

#include "process/generation.h"
#include "process/standard_error.h"
#include "runtime/domain_core.h"
#include "runtime/ending.h"

namespace holdfast {
namespace {

constexpr Duration kPollInterval = std::chrono::microseconds(200);

struct OpenDomains {
  pid_t process =
      getpid();  // A child that was made without fork()'s handlers differs only in this.
  std::mutex mutex;
  std::vector<DomainCore*> all;
};

std::atomic<bool> ever_opened = false;

// All begin to close before any is waited for, since they may be each other's peers.
void CloseTogether(const std::vector<Driver*>& drivers, Platform& platform) {
  for (Driver* driver : drivers) {
    driver->engine().DetachAll();
    driver->engine().StartClosing();
  }
  Ending ending(platform, std::nullopt);
  const auto closed = [](Driver* driver) { return driver->engine().closed(); };
  for (Time next_look = platform.Now() + ending.slice(); !std::ranges::all_of(drivers, closed);) {
    bool moved = false;
    for (Driver* driver : drivers)
      moved = driver->Progress(platform.Now(), /*unattended=*/false) || moved;
    if (!moved) std::this_thread::sleep_for(kPollInterval);
    if (platform.Now() < next_look) continue;
    if (!ending.GoesOn(drivers)) break;
    next_look = platform.Now() + ending.slice();
  }
  for (Driver* driver : drivers) static_cast<void>(driver->FinishClosing(ending.cause()));
}

// The locks stay taken. So the program's other threads stop in their calls, and do not meet errors
// that they might act on while the process exits.
void CloseAll() {
  auto& domains = OnePerGeneration<OpenDomains>();
  if (domains.process != getpid()) return;
  const std::lock_guard lock(domains.mutex);
  std::vector<Driver*> drivers;
  for (DomainCore* domain : domains.all) {
    const std::span<Driver* const> own = domain->SeizeForExit();
    drivers.insert(drivers.end(), own.begin(), own.end());
  }
  if (!drivers.empty()) CloseTogether(drivers, domains.all.front()->platform());
  FlushStandardError();
}

// As a destructor of the library, it runs after the program's atexit() handlers and static
// destructors, which may still send, or call MPI_Finalize.
[[gnu::destructor]] void OnExit() {
  if (!ever_opened) return;
  try {
    CloseAll();
  } catch (const std::bad_alloc&) {
    WriteToStandardError("out of memory at exit; what had not been delivered is given up");
  }
  StartNewGeneration();
}

}  // namespace

void CloseAtExit(DomainCore& domain) {
  if (!ever_opened.exchange(true)) std::at_quick_exit(OnExit);
  auto& domains = OnePerGeneration<OpenDomains>();
  const std::lock_guard lock(domains.mutex);
  domains.all.push_back(&domain);
}

void DoNotCloseAtExit(DomainCore& domain) {
  auto& domains = OnePerGeneration<OpenDomains>();
  const std::lock_guard lock(domains.mutex);
  std::erase(domains.all, &domain);
}

}  // namespace holdfast
