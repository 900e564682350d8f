#include "cli/child.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/text.h"

namespace holdfast::cli {

Result<int> RunChild(std::vector<std::string> words, const Variables& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  sigset_t awaited;
  sigset_t inherited;
  sigemptyset(&awaited);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD})
    sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, &inherited);
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the exit status would be lost.

  // The tool ignores these for its own sake.
  sigset_t restored;
  sigemptyset(&restored);
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&restored, signal);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &inherited);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], nullptr, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return SystemError("cannot run " + Quoted(words.front()), error);

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&awaited, &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    // The keyboard signals the child too, and mpirun takes a second interrupt as "do not clean up".
    if (signal.si_code != SI_KERNEL || signal.si_signo == SIGHUP) kill(child, signal.si_signo);
  }
  return status;
}

}  // namespace holdfast::cli
