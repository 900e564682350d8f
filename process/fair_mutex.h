#ifndef HOLDFAST_PROCESS_FAIR_MUTEX_H_
#define HOLDFAST_PROCESS_FAIR_MUTEX_H_

#include <atomic>
#include <mutex>
#include <thread>

namespace holdfast {

// A mutex that a thread which polls in a loop cannot keep to itself. It would win a plain one every
// time, so here a newcomer first lets those that are already blocked have their turn.
class FairMutex {
 public:
  void lock() {
    if (blocked_.load(std::memory_order_relaxed) > 0) {
      std::this_thread::yield();
    } else if (mutex_.try_lock()) {
      return;
    }
    ++blocked_;
    mutex_.lock();
    --blocked_;
  }
  bool try_lock() { return mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
  std::atomic<int> blocked_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_FAIR_MUTEX_H_
