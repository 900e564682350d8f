#ifndef HOLDFAST_RUNTIME_SCRIBE_H_
#define HOLDFAST_RUNTIME_SCRIBE_H_

#include <functional>
#include <memory>

#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast {

// Writes files on a thread of its own, so that a slow disk holds up no one. It has one job under
// way and one waiting, which a newer one replaces. A job must own all that it uses: one that is
// stuck is left behind.
class Scribe {
 public:
  using Job = std::function<Status()>;

  // Without a thread, each job is done at once.
  explicit Scribe(bool threaded);
  Scribe(const Scribe&) = delete;
  Scribe& operator=(const Scribe&) = delete;
  ~Scribe();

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

#endif  // HOLDFAST_RUNTIME_SCRIBE_H_
