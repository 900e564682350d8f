#include "process/quiet_thread.h"

#include <pthread.h>

#include <system_error>
#include <utility>

#include "base/text.h"

namespace holdfast {

SignalsBlocked::SignalsBlocked() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

Result<std::thread> StartQuietThread(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;
  try {
    std::thread thread(std::move(body));
    pthread_setname_np(thread.native_handle(), name);
    return thread;
  } catch (const std::system_error& error) {
    return SystemError("cannot start a thread", error.code().value());
  }
}

}  // namespace holdfast
