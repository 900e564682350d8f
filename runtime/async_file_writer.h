#ifndef HOLDFAST_RUNTIME_ASYNC_FILE_WRITER_H_
#define HOLDFAST_RUNTIME_ASYNC_FILE_WRITER_H_

#include <functional>
#include <memory>

#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast {

// Writes files on a thread of its own, so that a slow disk holds up no one. It has one job under
// way and one waiting, which a newer one replaces. A job must own all that it uses: one that is
// stuck is left behind.
class AsyncFileWriter {
 public:
  using Job = std::function<Status()>;

  // Without a thread, each job is done at once.
  explicit AsyncFileWriter(bool threaded);
  AsyncFileWriter(const AsyncFileWriter&) = delete;
  AsyncFileWriter& operator=(const AsyncFileWriter&) = delete;
  ~AsyncFileWriter();

  void Submit(Job job);
  // Waits until every job is done. False if `patience` passes first.
  bool Finish(Duration patience);
  // A failure that follows a success, or was the first; once.
  Status TakeFailure();

 private:
  struct Desk;

  std::shared_ptr<Desk> desk_;
  bool threaded_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_ASYNC_FILE_WRITER_H_
