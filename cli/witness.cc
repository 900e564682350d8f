#include "cli/witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <limits>

#include "absl/strings/str_cat.h"
#include "diagnostics/files.h"

namespace holdfast::cli {

namespace {

// The tool sends a process id to watch, or this, which the witness answers with its signals and
// then a signal 0.
constexpr pid_t kTellAll = 0;
constexpr int kPollMilliseconds = 50;
constexpr size_t kAnySize = std::numeric_limits<size_t>::max();

// Puts "witness" in the place of "holdfast run FLAGS". `pkill holdfast` then misses the witness, as
// it misses the command, and `pkill -f COMMAND` hits both.
void Rename(const std::vector<std::string>& words) {
  const std::string name = "witness";
  prctl(PR_SET_NAME, name.c_str());
  const Result<std::string> line = ReadFile("/proc/self/cmdline", kAnySize);
  if (!line.ok() || !line->starts_with(program_invocation_name)) return;
  size_t size = line->size();
  for (const std::string& word : words) size -= std::min(size, word.size() + 1);
  if (size <= name.size()) return;
  std::fill_n(program_invocation_name, size, '\0');
  std::ranges::copy(name, program_invocation_name);
}

// Only a parent is told of stops, so anyone else has to look.
bool IsKnownNotStopped(pid_t process) {
  const Result<std::string> stat = ReadFile(absl::StrCat("/proc/", process, "/stat"), kAnySize);
  if (!stat.ok() || stat->empty()) return false;
  const char state = stat->at(stat->rfind(") ") + 2);
  return state != 'T' && state != 't';
}

void Serve(int tool, int signals) {
  for (pid_t watched = kTellAll;;) {
    std::array<pollfd, 2> sources{{{tool, POLLIN}, {signals, POLLIN}}};
    poll(sources.data(), sources.size(), watched == kTellAll ? -1 : kPollMilliseconds);
    const bool asked = sources[0].revents != 0;
    if (asked && recv(tool, &watched, sizeof watched, 0) <= 0) return;
    for (signalfd_siginfo signal; read(signals, &signal, sizeof signal) > 0;)
      send(tool, &signal, sizeof signal, MSG_NOSIGNAL);
    if (watched != kTellAll) {
      if (sources[0].revents + sources[1].revents == 0 && IsKnownNotStopped(watched))
        kill(getppid(), SIGCONT);
    } else if (const signalfd_siginfo end{}; asked) {
      send(tool, &end, sizeof end, MSG_NOSIGNAL);
    }
  }
}

}  // namespace

Result<Witness> Witness::Start(Group group, int signals, const std::vector<std::string>& words) {
  const int copy = dup(signals);  // A Descriptor is closed in the child of a fork.
  Result<HelperProcess> process = HelperProcess::Start([&](int tool) {
    if (group == Group::kItsOwn) setpgid(0, 0);
    Rename(words);
    Serve(tool, copy);
  });
  close(copy);
  if (!process.ok()) return process.status();
  Witness witness(*std::move(process));
  witness.Hear();  // It answers once it is ready.
  return witness;
}

void Witness::Hear() {
  process_.Send(kTellAll);
  while (alive_) {
    if (pollfd answer{socket(), POLLIN}; poll(&answer, 1, kPollMilliseconds) <= 0) {
      // SIGSTOP may have gone to the whole job, and SIGCONT to the tool alone.
      siginfo_t state{};
      waitid(P_PID, pid(), &state, WSTOPPED | WNOHANG | WNOWAIT);
      if (state.si_pid != 0) kill(pid(), SIGCONT);
      continue;
    }
    signalfd_siginfo signal{};
    alive_ = recv(socket(), &signal, sizeof signal, 0) > 0;
    if (signal.ssi_signo == 0) return;
    heard_.push_back({signal.ssi_signo, signal.ssi_pid, signal.ssi_code, Clock::now()});
  }
}

bool Witness::Confirms(const signalfd_siginfo& signal) {
  const auto same = std::ranges::find_if(heard_, [&](const Heard& heard) {
    return heard.number == signal.ssi_signo && heard.sender == signal.ssi_pid &&
           heard.code == signal.ssi_code;
  });
  if (same == heard_.end()) return false;
  heard_.erase(same);
  return true;
}

void Witness::ForgetBefore(Clock::time_point time) {
  while (!heard_.empty() && heard_.front().time < time) heard_.pop_front();
}

}  // namespace holdfast::cli
