#include "process/program_threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <thread>

#include "process/generation.h"
#include "process/quiet_thread.h"

namespace holdfast {
namespace {

struct MainThread {
  std::atomic<bool> has_exited = false;  // It stays in /proc all the same.
};

void AwaitTheLastThread() {
  while (CountProgramThreads() != 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::exit(0);  // NOLINT(concurrency-mt-unsafe): no thread of the program is left.
}

// A key's destructor runs at pthread_exit(), and not at exit().
void OnMainThreadExit(void* main_thread) {
  static_cast<MainThread*>(main_thread)->has_exited = true;
  if (Result<std::thread> thread = StartQuietThread("holdfast-exit", AwaitTheLastThread);
      thread.ok())
    thread->detach();
}

}  // namespace

std::optional<size_t> CountProgramThreads() {
  const size_t quiet = CountQuietThreads();
  size_t all = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator task("/proc/self/task", error);
       !error && task != end(task); task.increment(error))
    ++all;
  if (error || quiet != CountQuietThreads()) return std::nullopt;
  return all - quiet - (OnePerGeneration<MainThread>().has_exited ? 1 : 0);
}

void ExitWithTheProgramsLastThread() {
  static pthread_key_t key;
  static const bool kHasKey = pthread_key_create(&key, OnMainThreadExit) == 0;
  if (kHasKey && syscall(SYS_gettid) == getpid())
    pthread_setspecific(key, &OnePerGeneration<MainThread>());
}

}  // namespace holdfast
