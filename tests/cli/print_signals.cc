// Prints its process id, and then the number of each signal that it gets, with its value if that
// was queued. With an argument, it first moves to a process group of its own.

#include <unistd.h>

#include <csignal>
#include <cstdio>

int main(int argc, char** /*argv*/) {
  if (argc > 1) setpgid(0, 0);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  dprintf(STDOUT_FILENO, "%d\n", getpid());
  for (siginfo_t signal{};;) {
    if (sigwaitinfo(&all, &signal) < 0) continue;
    if (signal.si_code == SI_QUEUE) {
      dprintf(STDOUT_FILENO, "%d=%d\n", signal.si_signo, signal.si_value.sival_int);
    } else {
      dprintf(STDOUT_FILENO, "%d\n", signal.si_signo);
    }
  }
}
