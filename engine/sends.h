#ifndef HOLDFAST_ENGINE_SENDS_H_
#define HOLDFAST_ENGINE_SENDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/block_pool.h"
#include "base/list.h"
#include "base/pool.h"
#include "engine/completion_sink.h"
#include "engine/copies.h"
#include "holdfast/buffers.h"
#include "holdfast/counters.h"
#include "holdfast/limits.h"
#include "holdfast/message.h"
#include "holdfast/status.h"
#include "reliability/send_queue.h"

namespace holdfast {

// A send, from its post until the peer needs nothing more of it. That may be long after it has
// been reported complete.
struct SendOperation : Copyable, ListNode<SendOperation> {
  MessageInfo Info() const {
    return {peer, header.context, header.tag,
            header.has_immediate ? std::optional(header.immediate) : std::nullopt, header.size};
  }
  bool is_short() const { return header.size <= kMaxShortMessage; }

  PeerId peer{};
  Notify notify;
  uint64_t fence = 0;  // It waits for the one-sided operations with lower serials.

  Time not_before;
  bool promised = false;  // Reported as a success already, or never to be reported.
  bool pulled = false;
  bool delivered = false;
  bool answered = false;  // The peer has matched or declined it.
  bool declined = false;
  bool withdrawn = false;  // Its buffers are gone; it remains only to tell the peer so.
};

class EventLog;

// Owns one endpoint's sends, within the limits, and reports their completion. A failure that the
// program will not hear of is logged.
class Sends {
 public:
  Sends(const Limits& limits, Copies& copies, Counters& counters, EventLog& log)
      : max_sends_(limits.operations), copies_(copies), counters_(counters), log_(log) {}

  // A buffered send that could be copied is reported complete at once.
  Result<SendOperation*> Create(PeerId peer, bool to_self, SendBuffers buffers,
                                const SendOptions& options, Notify notify);
  // Reports as complete the sends to this endpoint itself that no receive has taken yet, and goes
  // on from copies. No limit applies, since only the sender could make room.
  void CompleteOwn();

  // From now on every failure is logged, since the program may never read its completion.
  void StartClosing() { closing_ = true; }
  // The program has taken back the buffers of a send that needed them.
  void NoteWithdrawn(SendOperation& send);

  // Reports the send, unless that has been done, and destroys it.
  void Finish(SendOperation& send, const Status& status);

  // Lets go of the caller's buffers of a send that has started. True if it goes on from a copy.
  [[nodiscard]] bool ReleaseBuffers(SendOperation& send);

  static OperationId IdOf(const SendOperation& send) {
    return OperationId{Pool<SendOperation>::HandleOf(send)};
  }
  SendOperation* Find(OperationId id) const { return pool_.Find(static_cast<uint64_t>(id)); }
  template <typename Visit>
  void ForEach(Visit visit) const {
    pool_.ForEach(visit);
  }

  // Ok, unless sends that had been reported as buffered failed afterwards.
  Status BrokenPromises() const;

 private:
  static void Report(SendOperation& send, const Status& status);

  size_t max_sends_;
  Copies& copies_;
  Counters& counters_;
  EventLog& log_;
  bool closing_ = false;
  std::vector<OperationId> own_;  // Posted since CompleteOwn().
  Pool<SendOperation> pool_;
  uint64_t broken_promises_ = 0;
  Status first_broken_promise_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_SENDS_H_
