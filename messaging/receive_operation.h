#ifndef HOLDFAST_MESSAGING_RECEIVE_OPERATION_H_
#define HOLDFAST_MESSAGING_RECEIVE_OPERATION_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/scatter_list.h"
#include "matching/matcher.h"
#include "messaging/arrival.h"
#include "operations/completion_sink.h"

namespace holdfast {

// A receive or a claim, from its post until its completion.
//
// One that takes many messages `stays` in the matcher, and gives each message a receive of its own,
// a slice, for the next part of its buffer. It ends when it is spent and has no slices.
struct ReceiveOperation : Matcher::Posted {
  Notify notify;
  ScatterList<std::byte> buffers;
  Arrival* arrival = nullptr;  // Null until it has matched.
  bool posted = false;         // It is in the matcher.
  bool claim = false;          // It takes the message's name, not its bytes.

  // Of one that stays.
  bool spent = false;  // It takes no more messages.
  uint32_t slices = 0;
  std::span<std::byte> free;
  size_t min_free = 0;
  Status failure;  // To report once the slices have ended.

  // Of a slice.
  ReceiveOperation* whole = nullptr;
  uint64_t offset = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_MESSAGING_RECEIVE_OPERATION_H_
