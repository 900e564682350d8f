#include "runtime/exit.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "process/generation.h"
#include "process/program_threads.h"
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
void CloseTogether(const std::vector<Driver*>& drivers, Platform& platform, bool flushes) {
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
    // exit() would flush only after this wait, which a fatal signal may end.
    if (std::exchange(flushes, false)) fcloseall();
    if (!ending.GoesOn(drivers)) break;
    next_look = platform.Now() + ending.slice();
  }
  for (Driver* driver : drivers) static_cast<void>(driver->FinishClosing(ending.cause()));
}

// The locks stay taken. So the program's other threads stop in their calls, and do not meet errors
// that they might act on while the process exits.
void CloseAll(bool flushes) {
  auto& domains = OnePerGeneration<OpenDomains>();
  if (domains.process != getpid()) return;
  const std::lock_guard lock(domains.mutex);
  std::vector<Driver*> drivers;
  for (DomainCore* domain : domains.all) {
    const std::span<Driver* const> own = domain->SeizeForExit();
    drivers.insert(drivers.end(), own.begin(), own.end());
  }
  if (!drivers.empty()) CloseTogether(drivers, domains.all.front()->platform(), flushes);
  FlushStandardError();
}

void OnExit(bool flushes) {
  try {
    CloseAll(flushes);
  } catch (const std::bad_alloc&) {
    WriteToStandardError("out of memory at exit; what had not been delivered is given up");
  }
  StartNewGeneration();
}

// The program's atexit() handlers and the destructors of every library may still send, call
// MPI_Finalize, or join a thread that is in a call. A handler that is registered while libraries
// are being finalised runs after them all.
[[gnu::destructor]] void CloseLast() {
  if (ever_opened)
    on_exit([](int /*status*/, void* /*argument*/) { OnExit(/*flushes=*/true); }, nullptr);
}

// Keeps dlclose() from unmapping the handlers, if holdfast is linked into a plugin.
void StayLoaded() {
  Dl_info self{};
  if (dladdr(&ever_opened, &self) != 0)
    dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

}  // namespace

void CloseAtExit(DomainCore& domain) {
  if (!ever_opened.exchange(true)) {
    StayLoaded();
    std::at_quick_exit([] { OnExit(/*flushes=*/false); });
  }
  ExitWithTheProgramsLastThread();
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
