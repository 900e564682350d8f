#include "messaging/credit.h"

#include <algorithm>
#include <bit>

namespace holdfast {
namespace {

constexpr uint32_t kHeaderRefill = kHeaderAllowance / 4;
// A peer's credit is topped up to this many messages like its last, if it can be. A grant takes a
// datagram of its own, so it should be rare.
constexpr uint64_t kGrantedMessages = 64;
// The credit in a handshake: this part of the room that is left for such, within these bounds.
constexpr uint64_t kHandshakeShare = 256;
constexpr uint64_t kLeastHandshakeCredit = 1 << 10;
constexpr uint64_t kMostHandshakeCredit = 16 << 10;

}  // namespace

void CreditPool::GrantFirst(CreditAccount& account) {
  const uint64_t room = byte_limit_ / 4 - std::min(byte_limit_ / 4, granted_ + stored_);
  const uint64_t grant = std::min(std::bit_floor(room / kHandshakeShare), kMostHandshakeCredit);
  if (account.bytes > 0 || grant < kLeastHandshakeCredit) return;
  SetBytes(account, grant);
  by_last_use_.Remove(account);  // Until it opens, it cannot be asked for anything.
}

bool CreditPool::Spend(CreditAccount& account, uint64_t cost) {
  if (account.headers == 0 || cost > account.bytes) return false;
  --account.headers;
  ++messages_;
  if (cost == 0) return true;
  stored_ += cost;
  SetBytes(account, account.bytes - cost);
  return true;
}

bool CreditPool::Reserve(uint64_t cost) {
  if (granted_ + stored_ + cost > byte_limit_) return false;
  stored_ += cost;
  return true;
}

void CreditPool::Release(uint64_t cost) {
  --messages_;
  stored_ -= cost;
}

uint64_t CreditPool::TopUpBytes(CreditAccount& account, uint64_t cost, bool starved) {
  const uint64_t wanted =
      std::max(kGrantedMessages * cost, starved ? 2 * account.byte_target : account.byte_target);
  const uint64_t fair_share = byte_limit_ / 4 / std::max<size_t>(competitors_, 1);
  account.byte_target = std::min(wanted, std::max(fair_share, cost));
  if (2 * account.bytes > account.byte_target) return 0;

  const uint64_t room = std::min(byte_limit_ / 2 - granted_, byte_limit_ - granted_ - stored_);
  const uint64_t grant = std::min(account.byte_target - account.bytes, room);
  if (account.bytes + grant < cost) return 0;
  SetBytes(account, account.bytes + grant);
  return grant;
}

uint32_t CreditPool::TopUpHeaders(CreditAccount& account, size_t held_messages) {
  const uint32_t owed = kHeaderAllowance - account.headers;
  if (owed < kHeaderRefill) return 0;
  held_back_.Remove(account);
  if (messages_ >= message_limit_ && held_messages >= kHeaderRefill) {
    held_back_.PushBack(account);
    return 0;
  }
  account.headers = kHeaderAllowance;
  return owed;
}

CreditAccount* CreditPool::PopNoLongerHeldBack() {
  return messages_ < message_limit_ ? held_back_.PopFront() : nullptr;
}

CreditAccount* CreditPool::PopIdlest(const CreditAccount* needy) {
  CreditAccount* idlest = by_last_use_.front();
  if (idlest != nullptr && idlest == needy) idlest = by_last_use_.After(*idlest);
  if (idlest != nullptr) by_last_use_.Remove(*idlest);
  return idlest;
}

bool CreditPool::TakeBack(CreditAccount& account, uint64_t bytes) {
  if (bytes > account.bytes) return false;
  account.byte_target = 0;
  SetBytes(account, account.bytes - bytes);
  return true;
}

void CreditPool::Close(CreditAccount& account) {
  SetBytes(account, 0);
  held_back_.Remove(account);
}

void CreditPool::SetBytes(CreditAccount& account, uint64_t bytes) {
  if (account.competes) --competitors_;
  account.competes = bytes > 0 && account.byte_target > 0;
  if (account.competes) ++competitors_;
  granted_ = granted_ - account.bytes + bytes;
  account.bytes = bytes;
  by_last_use_.Remove(account);
  if (bytes > 0) by_last_use_.PushBack(account);
}

}  // namespace holdfast
