#ifndef HOLDFAST_RUNTIME_QUIET_THREAD_H_
#define HOLDFAST_RUNTIME_QUIET_THREAD_H_

#include <csignal>
#include <functional>
#include <system_error>
#include <thread>

#include "base/text.h"

namespace holdfast {

// A thread that never takes a signal: it inherits a full mask, so there is no moment without one.
inline Result<std::thread> StartQuietThread(const char* name, std::function<void()> body) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  Result<std::thread> thread = std::thread();
  try {
    *thread = std::thread(std::move(body));
    pthread_setname_np(thread->native_handle(), name);
  } catch (const std::system_error& error) {
    thread = SystemError("cannot start a thread", error.code().value());
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return thread;
}

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_QUIET_THREAD_H_
