// Restores the order of one peer's messages, which the network and loss recovery disturb.
//
// Order is promised within a context. Contexts are spread over a fixed number of lanes, each with
// its own sequence: a lost message then seldom holds up another context, and a context needs no
// state of its own, to set up or to release.

#ifndef HOLDFAST_MATCHING_SEQUENCING_H_
#define HOLDFAST_MATCHING_SEQUENCING_H_

#include <array>
#include <cstddef>
#include <vector>

#include "base/ring.h"
#include "holdfast/message.h"
#include "seq/sequence_number.h"

namespace holdfast {

inline constexpr size_t kLanes = 8;

constexpr size_t LaneOf(Context context) { return context % kLanes; }

// The sender's side.
class SendSequences {
 public:
  SendSequences() { next_.fill(MessageNumber().wire()); }

  MessageNumber::Wire Peek(Context context) const { return next_[LaneOf(context)]; }
  MessageNumber::Wire Take(Context context) { return next_[LaneOf(context)]++; }

 private:
  std::array<MessageNumber::Wire, kLanes> next_;
};

// The receiver's side: holds the messages that arrived ahead of their turn. It does not own them.
template <typename Message>
class OutOfOrderQueue {
 public:
  enum class Turn {
    kNow,
    kLater,
    kNever,  // The number was used before, or is `window` or more ahead.
  };

  explicit OutOfOrderQueue(size_t window) : window_(window) {}

  // Whether a message's turn has come, with none held behind it; and lets such a one pass.
  bool IsNext(Context context, MessageNumber::Wire sequence) const {
    return LaneOf(context) < lanes_.size() && lanes_[LaneOf(context)].early.empty() &&
           lanes_[LaneOf(context)].next.wire() == sequence;
  }
  void Pass(Context context) { ++lanes_[LaneOf(context)].next; }

  // Holds the message if its turn is kLater. After kNow, Pop() until it returns null.
  Turn Offer(Context context, MessageNumber::Wire sequence, Message& message) {
    if (LaneOf(context) >= lanes_.size()) lanes_.resize(LaneOf(context) + 1);
    Lane& lane = lanes_[LaneOf(context)];
    const MessageNumber number = lane.next.Unwrap(sequence);
    if (number < lane.next || number - lane.next >= window_) return Turn::kNever;
    const size_t ahead = number - lane.next;
    if (ahead == 0) {
      lane.Step();
      return Turn::kNow;
    }
    while (lane.early.size() <= ahead) lane.early.PushBack(nullptr);
    if (lane.early[ahead] != nullptr) return Turn::kNever;
    lane.early[ahead] = &message;
    return Turn::kLater;
  }

  // The held message, in the lane of `context`, whose turn has come.
  Message* Pop(Context context) {
    Lane& lane = lanes_[LaneOf(context)];
    return lane.early.empty() || lane.early.front() == nullptr ? nullptr : lane.Step();
  }

  // Gives up every held message.
  template <typename Visit>
  void Drain(Visit visit) {
    for (Lane& lane : lanes_) {
      while (!lane.early.empty()) {
        if (Message* message = lane.Step()) visit(*message);
      }
    }
  }

 private:
  struct Lane {
    Message* Step() {
      ++next;
      return early.empty() ? nullptr : early.PopFront();
    }

    MessageNumber next;
    Ring<Message*> early;  // From `next` on, with null for those still missing.
  };

  size_t window_;
  std::vector<Lane> lanes_;
};

}  // namespace holdfast

#endif  // HOLDFAST_MATCHING_SEQUENCING_H_
