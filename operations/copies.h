#ifndef HOLDFAST_OPERATIONS_COPIES_H_
#define HOLDFAST_OPERATIONS_COPIES_H_

#include <cstddef>
#include <new>

#include "absl/strings/str_cat.h"
#include "base/block_pool.h"
#include "base/text.h"
#include "holdfast/buffers.h"
#include "holdfast/message.h"
#include "reliability/outgoing.h"

namespace holdfast {

// A message whose payload is in the caller's buffers, or in a copy.
struct Copyable : Outgoing {
  BlockPool::Block copy;       // If set, `payload` points here.
  bool outside_limit = false;  // The copy is not from the pool, and is not counted.
};

// The copies that one endpoint keeps of what it sends, within Limits::send_bytes.
class Copies {
 public:
  explicit Copies(size_t limit) : limit_(limit), blocks_(limit) {}

  // Also for scatter lists, which the limit does not count.
  BlockPool& blocks() { return blocks_; }
  bool HasRoom(uint64_t size) const {
    return size <= kMaxShortMessage && used_ + Cost(size) <= limit_;
  }

  // Copies the payload, with room or without. If it is shorter than the header says, the caller
  // fills in the rest.
  void Make(Copyable& message) {
    const size_t size = message.header.size;
    message.copy = blocks_.Take(size);
    used_ += Cost(size);
    message.payload.CopyOut(0, {message.copy.get(), message.payload.size()});
    message.payload.Assign(SendBuffers(message.copy.get(), size).parts(), blocks_);
  }

  // A copy of any size, outside the limit. False if there is no memory for it.
  [[nodiscard]] bool MakeOutsideLimit(Copyable& message) {
    const size_t size = message.header.size;
    message.copy.reset(new (std::nothrow) std::byte[size]);
    if (!message.copy) return false;
    message.outside_limit = true;
    message.payload.CopyOut(0, {message.copy.get(), size});
    message.payload.Assign(SendBuffers(message.copy.get(), size).parts(), blocks_);
    return true;
  }

  // A connection keeps the copy of an inline message. It is counted like the smallest of others.
  bool HasRoomForInline() const { return 2 * (used_ + Cost(0)) <= limit_; }
  void AddInline() { used_ += Cost(0); }
  void ReleaseInline(size_t count) { used_ -= count * Cost(0); }

  // Lets go of the payload, wherever it is.
  void Release(Copyable& message) {
    message.payload.Clear(blocks_);
    if (!message.copy || message.outside_limit) return message.copy.reset();
    used_ -= Cost(message.header.size);
    blocks_.Return(std::move(message.copy), message.header.size);
  }

  // Why a copy that was asked for cannot be had, if it cannot.
  Status Refusal(uint64_t size) const {
    if (HasRoom(size)) return {};
    if (size <= kMaxShortMessage)
      return {StatusCode::kTryAgain, "no room to copy the message (Limits::send_bytes)"};
    return Invalid(absl::StrCat("a send can be copied only up to ", kMaxShortMessage, " bytes"));
  }

 private:
  static constexpr size_t kRecordSize =
      256;  // About that of the operation that a copy keeps alive.
  static size_t Cost(uint64_t size) { return BlockPool::ClassSize(size) + kRecordSize; }

  size_t limit_;
  size_t used_ = 0;
  BlockPool blocks_;
};

}  // namespace holdfast

#endif  // HOLDFAST_OPERATIONS_COPIES_H_
