// Flow control. A receiver keeps every frame that it is sent, so that acks, controls and matched
// data always flow; credit is what bounds the memory that this takes.

#ifndef HOLDFAST_MESSAGING_CREDIT_H_
#define HOLDFAST_MESSAGING_CREDIT_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/block_pool.h"
#include "base/list.h"
#include "holdfast/limits.h"
#include "holdfast/message.h"
#include "wire/parameters.h"

namespace holdfast {

// A connection starts with credit for this many messages to this endpoint.
inline constexpr uint32_t kHeaderAllowance = 2048;

// The byte credit that a short message costs: the memory that it may take at its receiver, which
// says in the handshake how much is free.
constexpr uint64_t PayloadCost(uint64_t size, uint64_t free_payload = kMaxTinyMessage) {
  return size <= free_payload ? 0 : std::bit_ceil(size);
}
static_assert(PayloadCost(kMaxTinyMessage + 1) == BlockPool::ClassSize(kMaxTinyMessage + 1));

// What a sender has been granted by one peer.
class SendCredit {
 public:
  explicit SendCredit(const wire::Allowances& first)
      : bytes_(first.bytes), headers_(first.messages), free_payload_(first.free_payload) {}

  bool has_header() const { return headers_ > 0; }
  // Whether there is credit for an eager message.
  bool Covers(uint64_t size) const { return has_header() && CoversPayload(size); }

  // Charges one message, which needs has_header(). True if it has also paid for an eager payload.
  bool Spend(uint64_t size) {
    --headers_;
    if (!CoversPayload(size)) return false;
    bytes_ -= PayloadCost(size, free_payload_);
    return true;
  }

  void AddBytes(uint64_t amount) { bytes_ += amount; }
  void AddHeaders(uint64_t amount) { headers_ += amount; }
  uint64_t YieldBytes() { return std::exchange(bytes_, 0); }

 private:
  bool CoversPayload(uint64_t size) const {
    return size <= kMaxShortMessage && PayloadCost(size, free_payload_) <= bytes_;
  }

  uint64_t bytes_;
  uint64_t headers_;
  uint32_t free_payload_;
};

// What a receiver has promised to one peer.
struct CreditAccount : ListNode<struct HoldsBytes>, ListNode<struct HeldBack> {
  PeerId peer{};
  uint64_t bytes = 0;        // Granted, and neither spent nor given back.
  uint64_t byte_target = 0;  // What it is topped up to.
  uint32_t headers = kHeaderAllowance;
  bool competes = false;  // It holds credit, and has shown that it uses some.
};

// Shares one endpoint's room for unexpected messages among its peers.
//
// Bytes. Credit granted plus payload stored never exceeds the limit. At most half of it is out as
// credit, and when it runs short the peer that used its share longest ago is asked to give it back.
//
// Headers. A peer's allowance is refilled as its messages arrive. At the limit that stops, but only
// for peers that have many messages waiting here: a flood from one cannot keep another's message
// out.
class CreditPool {
 public:
  explicit CreditPool(const Limits& limits)
      : byte_limit_(limits.unexpected_bytes), message_limit_(limits.unexpected_messages) {}

  // Gives the account the byte credit that its handshake promises, unless it has that already. The
  // more peers hold some, the less it is.
  void GrantFirst(CreditAccount& account);
  // Lets the credit of an account that has just opened be recalled.
  void Open(CreditAccount& account) { SetBytes(account, account.bytes); }

  // Charges a message that arrived, with `cost` bytes unasked. False if it had no such credit.
  [[nodiscard]] bool Spend(CreditAccount& account, uint64_t cost);
  // Takes room for a payload that is to be fetched. False if there is none.
  [[nodiscard]] bool Reserve(uint64_t cost);
  // A message, and the `cost` that was spent or reserved for it, no longer take room.
  void Release(uint64_t cost);

  // How much more to grant the peer; often 0. `starved` says that its message came without payload.
  uint64_t TopUpBytes(CreditAccount& account, uint64_t cost, bool starved);
  uint32_t TopUpHeaders(CreditAccount& account, size_t held_messages);
  // An account that was denied headers and now need not be; or null.
  CreditAccount* PopNoLongerHeldBack();

  // The account to recall credit from, other than `needy`; or null. None is named twice running.
  CreditAccount* PopIdlest(const CreditAccount* needy);
  // False if the peer gives back more than it holds.
  [[nodiscard]] bool TakeBack(CreditAccount& account, uint64_t bytes);
  // Takes back all its credit. The account is never named again.
  void Close(CreditAccount& account);

 private:
  void SetBytes(CreditAccount& account, uint64_t bytes);

  uint64_t byte_limit_;
  size_t message_limit_;
  uint64_t granted_ = 0;
  uint64_t stored_ = 0;
  size_t messages_ = 0;
  size_t competitors_ = 0;
  List<CreditAccount, HoldsBytes> by_last_use_;
  List<CreditAccount, HeldBack> held_back_;
};

}  // namespace holdfast

#endif  // HOLDFAST_MESSAGING_CREDIT_H_
