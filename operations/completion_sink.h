#ifndef HOLDFAST_OPERATIONS_COMPLETION_SINK_H_
#define HOLDFAST_OPERATIONS_COMPLETION_SINK_H_

#include <cstddef>
#include <utility>

#include "holdfast/message.h"

namespace holdfast {

// Stores completions. It is called in the middle of the engine's work, so it must not call back.
class CompletionSink {
 public:
  virtual void Deliver(Completion&& completion) = 0;
  virtual size_t unread() const = 0;
  // Whether the caller waits for this one completion. Such an operation is exempt from the limits:
  // a thread has only one, and could not make room while it waits.
  virtual bool blocks_caller() const { return false; }

 protected:
  ~CompletionSink() = default;
};

// Where one operation reports its end. With no sink it reports nothing.
struct Notify {
  // Only the first call has any effect.
  void operator()(Completion&& completion) {
    completion.user_data = user_data;
    if (sink != nullptr) std::exchange(sink, nullptr)->Deliver(std::move(completion));
  }

  bool blocks_caller() const { return sink != nullptr && sink->blocks_caller(); }

  CompletionSink* sink = nullptr;
  void* user_data = nullptr;
};

}  // namespace holdfast

#endif  // HOLDFAST_OPERATIONS_COMPLETION_SINK_H_
