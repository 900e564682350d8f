#include "runtime/async_file_writer.h"

#include <condition_variable>
#include <mutex>
#include <new>
#include <utility>

#include "process/quiet_thread.h"

namespace holdfast {

struct AsyncFileWriter::Desk {
  void Record(const Status& outcome) {
    if (!std::exchange(failing, !outcome.ok()) && failing) failure = outcome;
  }

  Status Do(const Job& job) const {
    try {
      return job();
    } catch (const std::bad_alloc&) {
      return out_of_memory;
    }
  }

  void Run() {
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [this] { return waiting || dismissed; });
      if (!waiting) return;
      const Job job = std::exchange(waiting, nullptr);
      working = true;
      lock.unlock();
      const Status outcome = Do(job);
      lock.lock();
      working = false;
      Record(outcome);
      changed.notify_all();
    }
  }

  std::mutex mutex;
  std::condition_variable changed;
  Job waiting;
  bool working = false;
  bool dismissed = false;
  bool failing = false;
  Status failure;
  const Status out_of_memory{StatusCode::kSystem,
                             "cannot write statistics or a trace: out of memory"};
};

AsyncFileWriter::AsyncFileWriter(bool threaded)
    : desk_(std::make_shared<Desk>()), threaded_(threaded) {
  if (!threaded) return;
  Result<std::thread> thread = StartQuietThread("holdfast-files", [desk = desk_] { desk->Run(); });
  thread.ok() ? thread->detach() : desk_->Record(thread.status());
}

AsyncFileWriter::~AsyncFileWriter() {
  const std::lock_guard lock(desk_->mutex);
  desk_->dismissed = true;
  desk_->changed.notify_all();
}

void AsyncFileWriter::Submit(Job job) {
  if (!threaded_) return desk_->Record(job());
  const std::lock_guard lock(desk_->mutex);
  desk_->waiting = std::move(job);
  desk_->changed.notify_all();
}

bool AsyncFileWriter::Finish(Duration patience) {
  std::unique_lock lock(desk_->mutex);
  return desk_->changed.wait_for(lock, patience,
                                 [this] { return !desk_->waiting && !desk_->working; });
}

Status AsyncFileWriter::TakeFailure() {
  const std::lock_guard lock(desk_->mutex);
  return std::exchange(desk_->failure, {});
}

}  // namespace holdfast
