#include "cli/helper_process.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/text.h"

namespace holdfast::cli {

Result<HelperProcess> HelperProcess::Start(const std::function<void(int socket)>& body) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("cannot make a socket", errno);
  Descriptor ours(ends[0]);
  const pid_t tool = getpid();
  const pid_t pid = fork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == tool) body(ends[1]);
    _exit(1);
  }
  const int error = errno;
  close(ends[1]);
  if (pid < 0) return SystemError("cannot start a process", error);
  return HelperProcess(pid, std::move(ours));
}

HelperProcess::~HelperProcess() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  Reap();
}

int HelperProcess::Reap() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

}  // namespace holdfast::cli
