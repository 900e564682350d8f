#ifndef HOLDFAST_MESSAGING_ARRIVAL_H_
#define HOLDFAST_MESSAGING_ARRIVAL_H_

#include <cstdint>
#include <optional>

#include "base/block_pool.h"
#include "base/list.h"
#include "holdfast/message.h"
#include "matching/matcher.h"
#include "reliability/recipient.h"
#include "seq/sequence_number.h"

namespace holdfast {

struct ReceiveOperation;

// A message, from its first frame until it has been received or thrown away. Where it stands in
// matching and how much of it is here change independently. There may be a million: keep it small.
struct Arrival final : Incoming, Matcher::Unexpected, ListNode<Arrival> {
  enum class Place : uint8_t {
    kEarly,       // In its sender's out-of-order queue.
    kUnexpected,  // In the matcher.
    kClaimed,
    kReceiving,
    kDiscarded,  // Kept only until its remaining frames are in.
  };
  enum class Payload : uint8_t {
    kAtSender,
    kArriving,
    kComplete,
    kWithdrawn,  // By the sender.
    kLost,       // With the connection.
  };

  Arrival() : Incoming(Role::kMessage) {}

  void Write(uint64_t offset, wire::Bytes bytes) override;
  std::span<std::byte> destination() override;

  MessageInfo Info() const {
    return {envelope.source, envelope.context, envelope.tag,
            has_immediate ? std::optional(immediate) : std::nullopt, size};
  }

  OperationNumber number;
  uint64_t size = 0;
  uint64_t immediate = 0;
  BlockPool::Block block;  // Holds the payload, if that came before a receive did.
  ReceiveOperation* receive = nullptr;
  uint32_t cost = 0;  // What it takes of Limits::unexpected_bytes.
  Place place = Place::kEarly;
  Payload payload = Payload::kArriving;
  bool has_immediate = false;
  bool owes_answer = false;  // The sender waits to hear that it was matched.
};

}  // namespace holdfast

#endif  // HOLDFAST_MESSAGING_ARRIVAL_H_
