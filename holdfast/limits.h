#ifndef HOLDFAST_LIMITS_H_
#define HOLDFAST_LIMITS_H_

#include <cstddef>

namespace holdfast {

// Bounds on one endpoint's memory. Nothing is allocated until it is needed.
struct Limits {
  static constexpr size_t kMinBytes = size_t{128} << 10;
  static constexpr size_t kMaxCount = size_t{1} << 30;

  // Of each of: sends, receives and one-sided operations outstanding, and completions unread. A
  // post past any fails with kTryAgain; a blocking call is exempt. A peer's operation that must be
  // reported here waits while this many completions are unread, or 1,048,576 if that is fewer.
  size_t operations = size_t{1} << 20;

  // Bytes held for what was copied. Past this, a buffered send keeps the caller's buffer
  // until it is acknowledged, and one that demands a copy fails with kTryAgain. At least 128 KiB.
  size_t send_bytes = size_t{16} << 20;

  // Payload bytes of messages that no receive has matched yet. Past this, further payloads wait at
  // their senders; their headers still arrive, and can be matched. At least 128 KiB.
  size_t unexpected_bytes = size_t{64} << 20;

  // Messages that no receive has matched yet. Past this, the peers that sent them are held back,
  // each after at most 2560 more.
  size_t unexpected_messages = size_t{1} << 20;

  // Peers known. Past this, AddPeer() fails with kTryAgain and strangers are refused.
  size_t peers = size_t{1} << 20;
};

}  // namespace holdfast

#endif  // HOLDFAST_LIMITS_H_
