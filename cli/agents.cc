#include "cli/agents.h"

#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>

#include "base/text.h"
#include "cli/child.h"
#include "runtime/timespec.h"

namespace holdfast::cli {

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLongestLine = 64 << 10;
// An agent ends when its input does. srun then has a step to clear away.
constexpr Duration kTimeToEnd = std::chrono::seconds(3);

}  // namespace

Agents::~Agents() {
  for (const Command& command : commands_) shutdown(command.socket.get(), SHUT_WR);
  Exchange(
      Clock::now() + kTimeToEnd, [] { return false; }, [](size_t, const std::string&) {});
  for (const Command& command : commands_) {
    if (command.socket.valid()) kill(command.pid, SIGKILL);
    waitpid(command.pid, nullptr, 0);
  }
}

Status Agents::Start(std::vector<std::string> words) {
  // Each takes a descriptor.
  if (rlimit files{}; commands_.empty() && getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("cannot make a socket", errno);
  Command command{.socket = Descriptor(ends[0])};
  const Descriptor theirs(ends[1]);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
    posix_spawn_file_actions_adddup2(&files, theirs.get(), stream);
  const int error = posix_spawnp(&command.pid, words.front().c_str(), &files, nullptr,
                                 Pointers(words).data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return SystemError("cannot run " + Quoted(words.front()), error);
  commands_.push_back(std::move(command));
  return {};
}

void Agents::Send(size_t command, const std::string& line) {
  commands_[command].unsent.append(line).append("\n");
}

void Agents::Exchange(Time until, absl::FunctionRef<bool()> done,
                      absl::FunctionRef<void(size_t, const std::string&)> on_line) {
  std::vector<pollfd> polled;
  while (!done() && Clock::now() < until &&
         std::ranges::any_of(commands_, [](const Command& one) { return one.socket.valid(); })) {
    polled.clear();
    for (const Command& command : commands_)
      polled.push_back({command.socket.get(),
                        static_cast<int16_t>(POLLIN | (command.unsent.empty() ? 0 : POLLOUT))});
    const timespec left = ToTimespec(std::max<Duration>(until - Clock::now(), {}));
    ppoll(polled.data(), polled.size(), &left, nullptr);
    for (size_t index = 0; index < polled.size(); ++index) {
      if (polled[index].revents != 0) Serve(index, on_line);
    }
  }
}

void Agents::Serve(size_t index, absl::FunctionRef<void(size_t, const std::string&)> on_line) {
  Command& command = commands_[index];
  const ssize_t sent = send(command.socket.get(), command.unsent.data(), command.unsent.size(),
                            MSG_DONTWAIT | MSG_NOSIGNAL);
  command.unsent.erase(0, sent >= 0 ? sent : errno == EAGAIN ? 0 : std::string::npos);

  std::array<char, kLongestLine> block;
  const ssize_t size = recv(command.socket.get(), block.data(), block.size(), MSG_DONTWAIT);
  if (size == 0 || (size < 0 && errno != EAGAIN)) command.socket = Descriptor();
  command.unread.append(block.data(), std::max<ssize_t>(size, 0));
  size_t begin = 0;
  for (size_t end = 0; (end = command.unread.find('\n', begin)) != std::string::npos;
       begin = end + 1)
    on_line(index, command.unread.substr(begin, end - begin));
  command.unread.erase(0, command.unread.size() - begin > kLongestLine ? std::string::npos : begin);
}

}  // namespace holdfast::cli
