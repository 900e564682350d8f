// What a message is, how a receive selects one, and how the end of an operation is reported.

#ifndef HOLDFAST_MESSAGE_H_
#define HOLDFAST_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "holdfast/status.h"

namespace holdfast {

// Handles belong to the endpoint that made them. A stale one is refused, not taken for another.
enum class PeerId : uint64_t {};
enum class OperationId : uint64_t {};
enum class MessageId : uint64_t {};

inline constexpr PeerId kAnyPeer{};

// Names one registered region to peers. Hand it over as a number.
enum class RegionKey : uint64_t {};

// Messages match only within a context, as they do within an MPI communicator. Any number is a
// context, with no set-up.
using Context = uint32_t;
using Tag = uint64_t;

inline constexpr Tag kIgnoreWholeTag = ~Tag{0};

// A message up to this size is sent without waiting for a receive, while the receiver has room.
inline constexpr size_t kMaxShortMessage = size_t{64} << 10;
// One up to this size travels with its header, and takes none of that room.
inline constexpr size_t kMaxTinyMessage = 64;
inline constexpr uint64_t kMaxMessage = (uint64_t{1} << 48) - 1;

// What the completion of a send promises.
enum class CompletionLevel : uint8_t {
  kBuffered,      // The buffer can be reused. A later failure shows as a peer event and in Close().
  kAcknowledged,  // The peer's endpoint has the message.
  kMatched,       // It has the message, and a receive or a claim has matched it.
};

struct SendOptions {
  Context context = 0;
  Tag tag = 0;
  std::optional<uint64_t> immediate{};  // Reported to the receiver beside the tag.
  CompletionLevel level = CompletionLevel::kBuffered;
  // Copy the message before the call returns. If there is no room, a blocking call waits until the
  // peer has it, and the others fail with kTryAgain. Only for short messages.
  bool copy = false;
};

// Selects the messages from `source` in `context` whose tag equals `tag` outside the `ignore` bits.
struct Selector {
  PeerId source = kAnyPeer;
  Context context = 0;
  Tag tag = 0;
  Tag ignore = 0;
};

struct MessageInfo {
  PeerId peer{};  // The other end.
  Context context = 0;
  Tag tag = 0;
  std::optional<uint64_t> immediate;
  uint64_t size = 0;  // As sent, even if it was truncated.
  MessageId claim{};  // Set by a claim: receive the message through this.
};

// The end of an operation, or news of a peer.
struct [[nodiscard]] Completion {
  enum class Kind : uint8_t {
    kSend,
    kReceive,
    kClaim,
    kPut,
    kGet,
    kAtomic,
    kFlush,
    kRemoteWrite,  // message.peer has changed message.size bytes of `region`, from `offset`.
    kRemoteRead,   // It has only read them.
    kPeerArrived,  // A connection with message.peer began, whichever side asked for it.
    kPeerLeft,     // message.peer closed or was lost; `status` says which.
  };

  Kind kind = Kind::kSend;
  // Of a send or a one-sided operation that failed: false means that it certainly had no effect.
  bool may_have_arrived = false;
  // Of PostReceiveMany(): the buffer is still in use, and more completions follow.
  bool more = false;
  // Of kPeerLeft: sends that had been reported as buffered, and may not have arrived.
  uint32_t abandoned = 0;
  void* user_data = nullptr;
  Status status;
  MessageInfo message;
  uint64_t received = 0;  // Bytes stored by a get, an atomic, or a receive, even if truncated.
  uint64_t offset = 0;    // Where PostReceiveMany() stored them; or the place in `region`.
  RegionKey region{};
};

}  // namespace holdfast

#endif  // HOLDFAST_MESSAGE_H_
