#ifndef HOLDFAST_RELIABILITY_OUTGOING_H_
#define HOLDFAST_RELIABILITY_OUTGOING_H_

#include <cstdint>

#include "base/list.h"
#include "base/scatter_list.h"
#include "seq/range_set.h"
#include "seq/sequence_number.h"
#include "wire/frames.h"

namespace holdfast {

// A message on its way out. Its owner keeps it alive until the connection reports that it has been
// sent, or it has been released from the connection.
struct Outgoing : ListNode<Outgoing> {
  //   eager:       kQueued --------------------> kSending -> kDelivered
  //   rendezvous:  kQueued -> kAwaitingCts ----> kSending -> kDelivered
  // Either may also go from kAwaitingCts or kSending to kWithdrawn.
  enum class State : uint8_t {
    kQueued,       // Nothing of it has left, so it can still be cancelled.
    kAwaitingCts,  // Its header has been offered, and the receiver has not asked for the payload.
    kSending,      // Its payload is on its way, and not all acked.
    kDelivered,    // The receiver has all of it that it wants.
    kWithdrawn,    // Its buffers were taken back before its payload had been delivered.
  };
  // What the receiver has said of it.
  enum class Answer : uint8_t { kNone, kMatched, kDeclined };

  // From then on it has a number, and may have reached the peer.
  bool started() const { return state != State::kQueued; }

  // False once every byte that will ever be sent is safe, or the payload was withdrawn.
  bool needs_payload() const {
    if (state == State::kSending) return unacked_bytes > 0 && !handed_over;
    return state == State::kQueued || state == State::kAwaitingCts;
  }

  wire::MessageHeader header;
  ScatterList<const std::byte> payload;
  bool awaited = false;  // The program is waiting for the ack.

  // The rest are set by the connection.
  State state = State::kQueued;
  Answer answer = Answer::kNone;
  bool handed_over = false;  // All of its payload is in a queue that cannot lose it.
  OperationNumber number;
  uint64_t unacked_bytes = 0;
  RangeSet<uint64_t> acked;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_OUTGOING_H_
