#include "cli/captured_run.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/deadline.h"
#include "base/text.h"
#include "runtime/timespec.h"

namespace holdfast::cli {
namespace {

using Clock = std::chrono::steady_clock;

// For a launcher to end its ranks, which are on other hosts or in other groups.
constexpr Duration kTimeToCleanUp = std::chrono::seconds(10);

Result<pid_t> Spawn(Launch& launch, const std::string& output, const sigset_t& mask) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> one = absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    launch.variables.insert(one);
  }
  std::vector<std::string> assignments;
  for (const auto& [name, value] : launch.variables)
    assignments.push_back(absl::StrCat(name, "=", value));

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, launch.words.front().c_str(), &files, &attributes,
                                 Pointers(launch.words).data(), Pointers(assignments).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return SystemError("cannot run " + Quoted(launch.words.front()), error);
  return pid;
}

bool HasEnded(pid_t pid) {
  siginfo_t state{};
  return waitid(P_PID, pid, &state, WEXITED | WNOHANG | WNOWAIT) != 0 || state.si_pid != 0;
}

// Returns the signal that asks the tool to stop, or 0 when a child changes or the time has come.
int Await(Time until) {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGCHLD);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    if (struct sigaction action{};
        sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&awaited, signal);
  }
  const timespec left =
      ToTimespec(std::clamp<Duration>(until - Clock::now(), {}, std::chrono::hours(1)));
  const int signal = sigtimedwait(&awaited, nullptr, &left);
  return signal < 0 || signal == SIGCHLD ? 0 : signal;
}

}  // namespace

std::string RunEnd::InWords() const {
  if (hung) return "hangs";
  return WIFSIGNALED(wait_status)
             ? absl::StrCat("is ended by a signal (", strsignal(WTERMSIG(wait_status)), ")")
             : absl::StrCat("exits with ", WEXITSTATUS(wait_status));
}

Result<RunEnd> RunCaptured(Launch launch, const std::string& output, Duration limit,
                           const BlockedSignals& blocked) {
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the exit status would be lost.
  // What a script has started is then ours to wait for, if the script ends first.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const Time began = Clock::now();
  const Result<pid_t> pid = Spawn(launch, output, blocked.earlier_mask());
  if (!pid.ok()) return pid.status();
  RunEnd end;
  while (!HasEnded(*pid) && end.interruption == 0 && !end.hung) {
    end.hung = Clock::now() >= After(began, limit);
    end.interruption = Await(After(began, limit));
  }
  end.took = Clock::now() - began;

  kill(-*pid, SIGTERM);
  for (const Time give_up = Clock::now() + kTimeToCleanUp;;) {
    int status = 0;
    const pid_t reaped = waitpid(-*pid, &status, WNOHANG);
    if (reaped < 0) break;
    if (reaped == *pid) end.wait_status = status;
    if (reaped > 0) continue;
    if (Clock::now() >= give_up) kill(-*pid, SIGKILL);
    if (const int signal = Await(Clock::now() + std::chrono::milliseconds(50)))
      end.interruption = signal;
  }
  while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
  return end;
}

}  // namespace holdfast::cli
