#ifndef HOLDFAST_PROCESS_FAIR_MUTEX_H_
#define HOLDFAST_PROCESS_FAIR_MUTEX_H_

#include <atomic>
#include <cstdint>

namespace holdfast {

// A mutex that a thread which polls in a loop cannot keep to itself. It would win a plain one every
// time, so here a newcomer first lets those that are already blocked have their turn.
//
// It is taken several times for each message and is seldom contended, so it spends one atomic
// operation where std::mutex spends two: unlocking is a plain store. That can miss a thread which
// blocks at that very moment, so a blocked thread looks again every millisecond.
class FairMutex {
 public:
  void lock() {
    if (blocked_.load(std::memory_order_relaxed) > 0 || !try_lock()) [[unlikely]]
      Block();
  }
  bool try_lock() { return held_.exchange(1, std::memory_order_acquire) == 0; }
  void unlock() {
    // Before the store, after which another thread may destroy the mutex.
    const bool contended = blocked_.load(std::memory_order_relaxed) > 0;
    held_.store(0, std::memory_order_release);
    if (contended) [[unlikely]]
      WakeOne(&held_);
  }

 private:
  void Block();
  static void WakeOne(std::atomic<uint32_t>* word);

  std::atomic<uint32_t> held_ = 0;
  std::atomic<int> blocked_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_FAIR_MUTEX_H_
