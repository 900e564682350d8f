#include "cli/child.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <map>

#include "base/text.h"
#include "cli/helper_process.h"
#include "cli/signal_relay.h"

namespace holdfast::cli {

namespace {

// How the signals were handled that the tool has changed for its own sake.
std::map<int, sighandler_t> inherited_handlers;

void SetHandler(int signal, sighandler_t handler) {
  inherited_handlers.emplace(signal, std::signal(signal, handler));
}

// Takes the signal's default action, even if it is ignored or blocked.
void Suffer(int signal) {
  sigset_t only;
  sigset_t mask;
  sigemptyset(&only);
  sigaddset(&only, signal);
  const sighandler_t handler = std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, &mask);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::signal(signal, handler);
}

// Waits for the tool's word, and then becomes the command or sends back why it cannot.
void Execute(std::vector<std::string>& words, const sigset_t& mask, int tool) {
  const std::vector<char*> argv = Pointers(words);
  if (char go = 0; recv(tool, &go, sizeof go, 0) <= 0) return;
  for (const auto& [signal, handler] : inherited_handlers) std::signal(signal, handler);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  execvp(argv[0], argv.data());
  const int error = errno;
  send(tool, &error, sizeof error, MSG_NOSIGNAL);
}

// Returns once the command has ended, and leaves it to be reaped.
void Attend(pid_t command, SignalRelay& relay) {
  for (;;) {
    siginfo_t state{};
    if (waitid(P_PID, command, &state, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0) return;
    const bool stopped = state.si_code == CLD_STOPPED;
    if (state.si_pid != 0 && !stopped) return relay.Finish();
    // Taking signals may use up the SIGCHLD of a change, so the state is then read again.
    if (relay.TakeSignals()) continue;
    if (stopped && relay.idle()) {
      relay.ContinueToolWithCommand();
      Suffer(state.si_status);
    }
    relay.Wait(/*briefly=*/stopped);
  }
}

}  // namespace

std::vector<char*> Pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

void IgnoreWriteSignals() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) SetHandler(signal, SIG_IGN);
}

BlockedSignals::BlockedSignals() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &earlier_mask_);
}

BlockedSignals::~BlockedSignals() { sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr); }

Result<int> RunChild(std::vector<std::string> words, const Variables& variables,
                     const BlockedSignals& blocked) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  SetHandler(SIGCHLD, SIG_DFL);  // Were it ignored, the exit status would be lost.

  // The command's process is older than the relay's witnesses, so it gets whatever they get.
  Result<HelperProcess> command =
      HelperProcess::Start([&](int tool) { Execute(words, blocked.earlier_mask(), tool); });
  if (!command.ok()) return command.status();
  Result<SignalRelay> relay = SignalRelay::Start(command->pid(), words);
  if (!relay.ok()) return relay.status();

  command->Send(char{});
  Attend(command->pid(), *relay);
  if (int error = 0; recv(command->socket(), &error, sizeof error, MSG_DONTWAIT) > 0)
    return SystemError("cannot run " + Quoted(words.front()), error);
  return command->Reap();
}

void DieOf(int signal) {
  prctl(PR_SET_DUMPABLE, 0);  // The tool's core would replace the command's.
  Suffer(signal);
}

}  // namespace holdfast::cli
