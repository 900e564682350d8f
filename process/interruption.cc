#include "process/interruption.h"

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

#include "process/generation.h"

namespace holdfast {
namespace {

constexpr std::array kSignals{SIGINT, SIGTERM};
constexpr Duration kMemory = std::chrono::seconds(2);

// The program's handler of one signal, in whichever of the two forms it has.
struct Handler {
  std::atomic<void (*)(int)> plain;
  std::atomic<void (*)(int, siginfo_t*, void*)> detailed;
  // Ours is installed; or another has been put over it, and may still call it. Wrapping that one
  // would make a loop.
  bool wrapped = false;
};

std::array<Handler, kSignals.size()> handlers;
std::atomic<Time> last_signal;

struct Watchers {
  std::mutex mutex;
  int count = 0;
};

Handler& HandlerOf(int signal) { return handlers[signal == kSignals[0] ? 0 : 1]; }

void TakeNote() { last_signal = std::chrono::steady_clock::now(); }

void NotePlain(int signal) {
  TakeNote();
  HandlerOf(signal).plain.load()(signal);
}

void NoteDetailed(int signal, siginfo_t* details, void* context) {
  TakeNote();
  HandlerOf(signal).detailed.load()(signal, details, context);
}

void Wrap(int signal) {
  Handler& handler = HandlerOf(signal);
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  if (handler.wrapped || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    handler.detailed = std::exchange(action.sa_sigaction, NoteDetailed);
  } else {
    handler.plain = std::exchange(action.sa_handler, NotePlain);
  }
  handler.wrapped = sigaction(signal, &action, nullptr) == 0;
}

void Unwrap(int signal) {
  Handler& handler = HandlerOf(signal);
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  if (action.sa_sigaction == NoteDetailed) {
    action.sa_sigaction = handler.detailed;
  } else if (action.sa_handler == NotePlain) {
    action.sa_handler = handler.plain;
  } else {
    return;
  }
  handler.wrapped = sigaction(signal, &action, nullptr) != 0;
}

}  // namespace

Interruption::Interruption() : counts_from_(std::chrono::steady_clock::now() - kMemory) {
  sigpending(&pending_at_start_);
  auto& watchers = OnePerGeneration<Watchers>();
  const std::lock_guard lock(watchers.mutex);
  ++watchers.count;
  for (const int signal : kSignals) Wrap(signal);
}

Interruption::~Interruption() {
  auto& watchers = OnePerGeneration<Watchers>();
  const std::lock_guard lock(watchers.mutex);
  if (--watchers.count > 0) return;
  for (const int signal : kSignals) Unwrap(signal);
}

bool Interruption::happened() const {
  sigset_t pending;
  sigpending(&pending);
  for (const int signal : kSignals) {
    if (sigismember(&pending, signal) > sigismember(&pending_at_start_, signal)) TakeNote();
  }
  return last_signal.load() >= counts_from_;
}

}  // namespace holdfast
