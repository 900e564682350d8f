#include "process/standard_error.h"

#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <new>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "process/generation.h"
#include "process/quiet_thread.h"

namespace holdfast {
namespace {

constexpr std::string_view kPrefix = "holdfast: ";
constexpr size_t kMaxWaiting = 1024;
// A write can hang though poll() allowed it, as on a file server that is away. That is waited for
// once, and not again until the write has ended.
constexpr std::chrono::milliseconds kPatience{500};

bool Writable(int timeout_ms) {
  pollfd wanted{STDERR_FILENO, POLLOUT};
  return poll(&wanted, 1, timeout_ms) == 1 && wanted.revents == POLLOUT;
}

// The program may have made standard error non-blocking.
void WriteAll(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno != EAGAIN || !Writable(-1)) {
      return;
    }
  }
}

// For when there is no memory or no thread to be had, which may be the very thing to report.
void WriteDirectly(std::string_view line) {
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array parts{part(kPrefix), part(line), part("\n")};
  const SignalsBlocked blocked;
  if (!Writable(0) || writev(STDERR_FILENO, parts.data(), parts.size()) >= 0 || errno != EPIPE)
    return;
  sigset_t raised;
  sigemptyset(&raised);
  sigaddset(&raised, SIGPIPE);
  const timespec at_once{};
  sigtimedwait(&raised, nullptr, &at_once);
}

// Its thread lives only while there are lines to write.
class Writer {
 public:
  // False if the thread cannot be started.
  bool Add(std::string_view line) {
    std::unique_lock lock(mutex_);
    if (waiting_.size() >= kMaxWaiting) {
      ++left_out_;
      return true;
    }
    if (!running_) {
      Result<std::thread> thread = StartQuietThread("holdfast-log", [this] { Run(); });
      if (!thread.ok()) return false;
      thread->detach();
      running_ = true;
    }
    std::string text = std::string(kPrefix).append(line);
    if (left_out_ > 0)
      absl::StrAppend(&text, " (", std::exchange(left_out_, 0), " earlier lines were left out)");
    waiting_.push_back(text + "\n");
    if (!stuck_) stuck_ = !Writable(0) || !Await(lock, kPatience);
    return true;
  }

  void Flush() {
    std::unique_lock lock(mutex_);
    Await(lock, std::chrono::seconds(1));
  }

 private:
  bool Await(std::unique_lock<std::mutex>& lock, std::chrono::milliseconds patience) {
    return idle_.wait_for(lock, patience, [this] { return !running_; });
  }

  void Run() {
    std::unique_lock lock(mutex_);
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const std::string_view text = waiting_.front();  // A deque leaves it in place.
      lock.unlock();
      WriteAll(text);
      lock.lock();
    }
    running_ = stuck_ = false;
    idle_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<std::string> waiting_;
  uint64_t left_out_ = 0;
  bool running_ = false;
  bool stuck_ = false;
};

}  // namespace

void WriteToStandardError(std::string_view line) noexcept {
  try {
    if (!OnePerGeneration<Writer>().Add(line)) WriteDirectly(line);
  } catch (const std::bad_alloc&) {
    WriteDirectly(line);
  }
}

void FlushStandardError() { OnePerGeneration<Writer>().Flush(); }

}  // namespace holdfast
