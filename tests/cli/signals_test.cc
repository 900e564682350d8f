// Signals act on the command of `holdfast run` as they would without it.
//
// Every wait is for an event, and the test's own time limit is the backstop.

#include <fcntl.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

#include "tests/support/support.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

const std::string kTool = fs::absolute("cli/holdfast");
const std::string kPrinter = fs::absolute("tests/cli/print_signals");
constexpr const char* kIdle = "sh -c 'echo $$; exec sleep 600'";

void Await(const std::function<bool()>& event) {
  while (!event()) std::this_thread::sleep_for(5ms);
}

std::string AboutProcess(pid_t pid, const std::string& file) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/" + file), line);
  return line;
}

bool IsStopped(pid_t pid) { return AboutProcess(pid, "stat").find(") T ") != std::string::npos; }

class Signals : public testing::Test {
 protected:
  Signals() {
    Check(mkdtemp(folder_.data()) != nullptr, "a folder can be made");
    std::ofstream(folder_ + "/libholdfast-fi.so").flush();
  }
  ~Signals() override {
    if (tool_ != 0) {
      kill(tool_, SIGKILL);
      Wait();
    }
    close(output_);
    fs::remove_all(folder_);
  }

  // In a child of the test: becomes the shell command, with every signal at its default.
  [[noreturn]] void Become(const std::string& line, const std::function<void()>& prepare) const {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int signal = 1; signal <= SIGRTMAX; ++signal) std::signal(signal, SIG_DFL);
    Check(chdir(folder_.c_str()) == 0, "the folder is there");
    setenv("FI_PROVIDER_PATH", folder_.c_str(), 1);
    prepare();
    execlp("bash", "bash", "-c", ("exec " + line).c_str(), nullptr);
    _exit(127);
  }

  // Runs the command under the tool, in a new process group.
  void Start(
      const std::string& command, const std::function<void()>& prepare = [] {}) {
    std::array<int, 2> ends{};
    Check(pipe2(ends.data(), O_CLOEXEC) == 0, "a pipe can be made");
    tool_ = fork();
    Check(tool_ >= 0, "a process can be started");
    if (tool_ == 0) {
      setpgid(0, 0);
      dup2(ends[1], STDOUT_FILENO);
      Become(kTool + " run -- " + command, prepare);
    }
    close(ends[1]);
    output_ = ends[0];
  }

  std::string ReadUntil(const std::string& end) const {
    std::string text;
    for (char next = 0; !text.ends_with(end) && read(output_, &next, 1) == 1;) text += next;
    return text;
  }
  std::string Line() const { return ReadUntil("\n"); }
  int Number() const { return std::stoi(Line()); }

  int Wait(int options = 0) {
    int status = 0;
    waitpid(tool_, &status, options);
    if (WIFEXITED(status) || WIFSIGNALED(status)) tool_ = 0;
    return status;
  }
  void ExpectDeathBy(int signal) {
    const int status = Wait();
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == signal) << status;
  }

  // The tool passes signals on in order, so a second copy would come before this one.
  void ExpectOnce(int signal) const {
    EXPECT_EQ(Number(), signal);
    sigqueue(tool_, SIGRTMAX, {.sival_int = 7});
    ASSERT_EQ(Line(), std::to_string(SIGRTMAX) + "=7\n") << "after " << signal;
  }

  std::vector<pid_t> Processes() const {
    std::istringstream children(AboutProcess(tool_, "task/" + std::to_string(tool_) + "/children"));
    std::vector<pid_t> all{tool_};
    for (pid_t child = 0; children >> child;) all.push_back(child);
    return all;
  }

  bool FolderIsClean() const { return std::distance(fs::directory_iterator(folder_), {}) == 1; }

  std::string folder_ = testing::TempDir() + "/signals-XXXXXX";
  pid_t tool_ = 0;
  int output_ = -1;
};

std::vector<int> Catchable() {
  std::vector<int> signals{SIGRTMIN, SIGRTMIN + 1, SIGRTMAX};
  for (int signal = 1; signal <= SIGSYS; ++signal) {
    if (signal != SIGKILL && signal != SIGSTOP) signals.push_back(signal);
  }
  return signals;
}

TEST_F(Signals, ToTheToolAloneArriveOnce) {
  Start(kPrinter);
  Line();
  for (const int signal : Catchable()) {
    kill(tool_, signal);
    ASSERT_NO_FATAL_FAILURE(ExpectOnce(signal));
  }
}

TEST_F(Signals, ToTheGroupArriveOnce) {
  Start(kPrinter);
  Line();
  for (const int signal : Catchable()) {
    killpg(tool_, signal);
    ASSERT_NO_FATAL_FAILURE(ExpectOnce(signal));
  }
}

TEST_F(Signals, ToEveryProcessArriveOnceInEitherOrder) {
  Start(kPrinter);
  Line();
  std::vector<pid_t> all = Processes();
  for (const int signal : {SIGUSR1, SIGUSR1, SIGTERM, SIGCONT, SIGRTMIN, SIGRTMIN}) {
    for (const pid_t process : all) kill(process, signal);
    ASSERT_NO_FATAL_FAILURE(ExpectOnce(signal));
    std::ranges::reverse(all);
  }
}

TEST_F(Signals, ArriveOnceAtACommandThatHasLeftTheGroup) {
  Start(kPrinter + " apart");
  Line();
  kill(tool_, SIGUSR1);
  ExpectOnce(SIGUSR1);
  killpg(tool_, SIGINT);
  ExpectOnce(SIGINT);
  for (const pid_t process : Processes()) kill(process, SIGTERM);
  ExpectOnce(SIGTERM);
}

TEST_F(Signals, InRealTimeAreCountedExactly) {
  Start(kPrinter);
  Line();
  for (int i = 0; i < 30; ++i) kill(i % 3 == 0 ? tool_ : -tool_, SIGRTMIN);
  for (int i = 1; i < 30; ++i) ASSERT_EQ(Number(), SIGRTMIN);
  ExpectOnce(SIGRTMIN);
}

TEST_F(Signals, ToProcessesOfTheToolsNameArrive) {
  Start(kPrinter);
  Line();
  for (const pid_t process : Processes()) {
    if (AboutProcess(process, "comm") == "holdfast" ||
        AboutProcess(process, "cmdline").find(kTool) != std::string::npos)
      kill(process, SIGTERM);
  }
  ExpectOnce(SIGTERM);
}

TEST_F(Signals, StopAndContinueTheToolWithTheCommand) {
  Start(kIdle);
  const pid_t command = Number();
  // Who is stopped, by what, and who is continued.
  for (const auto& [stopped, signal, continued] : {std::array{tool_, SIGTSTP, tool_},
                                                   {-tool_, SIGTSTP, -tool_},
                                                   {-tool_, SIGTTIN, tool_},
                                                   {-tool_, SIGSTOP, tool_},
                                                   {command, SIGSTOP, command}}) {
    kill(stopped, signal);
    const int status = Wait(WUNTRACED);
    ASSERT_TRUE(WIFSTOPPED(status) && WSTOPSIG(status) == signal) << status;
    Await([&] { return IsStopped(command); });
    kill(continued, SIGCONT);
    Await([&] { return !IsStopped(command) && !IsStopped(tool_); });
  }
  kill(command, SIGSTOP);
  Wait(WUNTRACED);
  kill(command, SIGKILL);
  ExpectDeathBy(SIGKILL);
  EXPECT_TRUE(FolderIsClean());
}

TEST_F(Signals, ThatWereIgnoredOrBlockedStaySo) {
  Start("", [&] {
    for (const int signal : {SIGHUP, SIGPIPE, SIGCHLD}) std::signal(signal, SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    // A shell would undo some of this.
    execl(kTool.c_str(), "holdfast", "run", "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status",
          nullptr);
  });
  const auto mask = [&] { return std::stoull(Line().substr(8), nullptr, 16) & 0x7fff'ffff; };
  const auto bit = [](int signal) { return 1ULL << (signal - 1); };
  EXPECT_EQ(mask(), bit(SIGUSR1));
  EXPECT_EQ(mask(), bit(SIGHUP) | bit(SIGPIPE) | bit(SIGCHLD));
}

TEST_F(Signals, ThatEndTheCommandEndTheTool) {
  for (const int signal : {SIGINT, SIGPIPE, SIGALRM, SIGRTMIN}) {
    close(output_);
    Start(kIdle);
    Line();
    kill(tool_, signal);
    ExpectDeathBy(signal);
    EXPECT_TRUE(FolderIsClean());
  }
}

TEST_F(Signals, ThatTheCommandHandlesLeaveItsExitStatus) {
  Start("sh -c 'trap \"exit 7\" TERM; echo; while :; do sleep 0.05; done'");
  Line();
  killpg(tool_, SIGTERM);
  const int status = Wait();
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 7) << status;
}

TEST_F(Signals, KillingTheToolKillsTheCommand) {
  Start(kPrinter);
  Line();
  kill(tool_, SIGKILL);
  EXPECT_EQ(Line(), "");  // No process holds the pipe any more.
}

TEST_F(Signals, EndTheToolWhileItsSummaryIsStuck) {
  std::array<int, 2> full{};
  ASSERT_EQ(pipe2(full.data(), O_CLOEXEC), 0);
  const Buffer filling(fcntl(full[1], F_GETPIPE_SZ));
  ASSERT_EQ(write(full[1], filling.data(), filling.size()), std::ssize(filling));
  Start("echo", [&] { dup2(full[1], STDERR_FILENO); });
  Line();
  Await([&] { return FolderIsClean(); });
  kill(tool_, SIGTERM);
  ExpectDeathBy(SIGTERM);
  for (const int end : full) close(end);
}

TEST_F(Signals, FromTheKeyboardControlTheJob) {
  tool_ = forkpty(&output_, nullptr, nullptr, nullptr);
  Check(tool_ >= 0, "a terminal can be opened");
  if (tool_ == 0) Become("bash --norc --noediting +o history -ib", [] {});
  const auto type = [&](const std::string& keys) {
    ASSERT_EQ(write(output_, keys.data(), keys.size()), std::ssize(keys));
  };
  // The terminal echoes what is typed, so each awaited text differs from its keys.
  const std::string job = kTool + " run sed -u y/i/o/";
  type(job + "\nping\n");
  ReadUntil("pong");
  type("\x1a");  // Ctrl-Z.
  ReadUntil("Stopped");
  type("bg\n");  // It stops again, since it reads the terminal.
  ReadUntil("Stopped");
  type("fg\nping\n");
  ReadUntil("pong");
  type("\x03");  // Ctrl-C.
  ReadUntil("DID NOT USE");

  type("for i in 1 2; do " + job + "; done\nping\n");
  ReadUntil("pong");
  type("\x03");
  ReadUntil("DID NOT USE");
  type("echo round=$i.$?\n");
  EXPECT_TRUE(ReadUntil("round=1.130").ends_with("round=1.130"));
}

}  // namespace
}  // namespace holdfast
