#ifndef HOLDFAST_PROCESS_QUIET_THREAD_H_
#define HOLDFAST_PROCESS_QUIET_THREAD_H_

#include <csignal>
#include <cstddef>
#include <functional>
#include <thread>

#include "holdfast/status.h"

namespace holdfast {

// Blocks every signal in this thread, for as long as it lives.
class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  sigset_t previous_;
};

// A thread that never takes a signal: it inherits a full mask, so there is no moment without one.
Result<std::thread> StartQuietThread(const char* name, std::function<void()> body);
// Those that are running. It never counts one that the kernel does not list.
size_t CountQuietThreads();

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_QUIET_THREAD_H_
