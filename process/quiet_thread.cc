#include "process/quiet_thread.h"

#include <pthread.h>

#include <atomic>
#include <system_error>
#include <utility>

#include "base/text.h"
#include "process/generation.h"

namespace holdfast {
namespace {

struct QuietThreads {
  std::atomic<size_t> running = 0;
};

}  // namespace

size_t CountQuietThreads() { return OnePerGeneration<QuietThreads>().running; }

SignalsBlocked::SignalsBlocked() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

Result<std::thread> StartQuietThread(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;
  try {
    std::thread thread([body = std::move(body), &threads = OnePerGeneration<QuietThreads>()] {
      ++threads.running;
      body();
      --threads.running;
    });
    pthread_setname_np(thread.native_handle(), name);
    return thread;
  } catch (const std::system_error& error) {
    return SystemError("cannot start a thread", error.code().value());
  }
}

}  // namespace holdfast
