// `holdfast send` and `holdfast recv`. The stream travels as messages of whatever each read gave,
// and an empty message ends it. The receiver's verdict comes after its last write, so both sides
// succeed only if the whole stream has been written out.

#include <poll.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/conversation.h"
#include "cli/progress.h"

namespace holdfast::cli {
namespace {

constexpr const char* kTopic = "holdfast stream";
constexpr int kInterruptMicroseconds = 100'000;

// One of the pieces of the stream that are under way at once. They are used in rotation.
struct Chunk {
  std::vector<std::byte> bytes = std::vector<std::byte>(size_t{1} << 20);
  std::optional<Request> request;
};
using Chunks = std::array<Chunk, 8>;

// A read or a write can block for ever on a pipe. With this, it returns to let us check the peer.
void InterruptBlockingCalls() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  const itimerval every{{0, kInterruptMicroseconds}, {0, kInterruptMicroseconds}};
  setitimer(ITIMER_REAL, &every, nullptr);
}

class Stream {
 public:
  Stream(Conversation& conversation, Progress& progress)
      : conversation_(conversation), progress_(progress) {}

  Status Send();
  Status Receive();

 private:
  // One read of standard input or one write of standard output. Returns its size.
  Result<size_t> Transfer(int fd, std::span<std::byte> bytes);

  Conversation& conversation_;
  Progress& progress_;
  Chunks chunks_;
};

Result<size_t> Stream::Transfer(int fd, std::span<std::byte> bytes) {
  const bool input = fd == STDIN_FILENO;
  for (;;) {
    if (Status other = conversation_.Check(); !other.ok()) return other;
    const ssize_t size =
        input ? read(fd, bytes.data(), bytes.size()) : write(fd, bytes.data(), bytes.size());
    if (size >= 0) return static_cast<size_t>(size);
    if (errno == EAGAIN) {
      pollfd stream{fd, static_cast<short>(input ? POLLIN : POLLOUT)};
      poll(&stream, 1, -1);
    } else if (errno != EINTR) {
      return SystemError(input ? "cannot read the input" : "cannot write the output", errno);
    }
    progress_.Waiting(input ? "more input" : "the output to take more");
  }
}

Status Stream::Send() {
  const std::string taking = conversation_.other() + " to take more";
  for (size_t turn = 0;; ++turn) {
    Chunk& chunk = chunks_[turn % chunks_.size()];
    if (chunk.request) {
      if (Status sent = conversation_.Await(*chunk.request, taking).status; !sent.ok()) return sent;
    }
    const Result<size_t> size = Transfer(STDIN_FILENO, chunk.bytes);
    if (!size.ok()) return size.status();
    chunk.request =
        conversation_.endpoint().StartSend(conversation_.peer(), {chunk.bytes.data(), *size});
    progress_.Add(*size);
    if (*size == 0) break;
  }
  Status verdict = conversation_.AwaitVerdict(conversation_.other() + " to finish writing");
  progress_.Add(0);
  return verdict;
}

Status Stream::Receive() {
  const auto post = [&](Chunk& chunk) {
    chunk.request = conversation_.endpoint().StartReceive(chunk.bytes, {conversation_.peer()});
  };
  for (Chunk& chunk : chunks_) post(chunk);
  const std::string sending = conversation_.other() + " to send more";
  for (size_t turn = 0;; ++turn) {
    Chunk& chunk = chunks_[turn % chunks_.size()];
    const Completion arrived = conversation_.Await(*chunk.request, sending);
    if (!arrived.status.ok()) return arrived.status;
    if (arrived.received == 0) break;
    for (std::span<std::byte> rest(chunk.bytes.data(), arrived.received); !rest.empty();) {
      const Result<size_t> written = Transfer(STDOUT_FILENO, rest);
      if (!written.ok()) return written.status();
      rest = rest.subspan(*written);
      progress_.Add(*written);
    }
    post(chunk);
  }
  // Network file systems report a full disk only now.
  if (close(STDOUT_FILENO) != 0 && errno != EINTR)
    return SystemError("cannot write the output", errno);
  return {};
}

Status Run(const Arguments& arguments, bool sending) {
  Progress progress(sending ? "send" : "recv");
  const Result<std::unique_ptr<Conversation>> opened = Conversation::Open(
      arguments, sending ? Conversation::Role::kCaller : Conversation::Role::kListener, kTopic,
      sending ? "receiver" : "sender", progress);
  if (!opened.ok()) return opened.status();
  Conversation& conversation = **opened;
  InterruptBlockingCalls();
  Stream stream(conversation, progress);
  const Status outcome = conversation.Finish(sending ? stream.Send() : stream.Receive());
  progress.Summarize(conversation.endpoint().counters());
  if (outcome.ok()) return {};
  return {outcome.code(), "the stream is incomplete: " + outcome.message()};
}

}  // namespace

Status Send(const Arguments& arguments) { return Run(arguments, /*sending=*/true); }

Status Recv(const Arguments& arguments) { return Run(arguments, /*sending=*/false); }

}  // namespace holdfast::cli
