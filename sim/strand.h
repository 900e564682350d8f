#ifndef HOLDFAST_SIM_STRAND_H_
#define HOLDFAST_SIM_STRAND_H_

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace holdfast::sim {

// A thread that runs only in turn with the one that resumes it, so that blocking code can be part
// of a deterministic run. It must have ended before it is destroyed.
class Strand {
 public:
  explicit Strand(std::function<void()> body)
      : thread_([this, body = std::move(body)]() mutable {
          AwaitTurn(Turn::kStrand);
          std::exchange(body, nullptr)();  // What it owns is destroyed in its turn too.
          ended_ = true;
          Give(Turn::kResumer);
        }) {}

  bool ended() const { return ended_; }

  // Lets it run until it yields or ends.
  void Resume() {
    Give(Turn::kStrand);
    AwaitTurn(Turn::kResumer);
  }
  // Called by the body.
  void Yield() {
    Give(Turn::kResumer);
    AwaitTurn(Turn::kStrand);
  }

 private:
  enum class Turn { kResumer, kStrand };

  void Give(Turn turn) {
    const std::lock_guard lock(mutex_);
    turn_ = turn;
    changed_.notify_one();
  }
  void AwaitTurn(Turn turn) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return turn_ == turn; });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Turn turn_ = Turn::kResumer;
  bool ended_ = false;
  std::jthread thread_;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_STRAND_H_
