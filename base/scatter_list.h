#ifndef HOLDFAST_BASE_SCATTER_LIST_H_
#define HOLDFAST_BASE_SCATTER_LIST_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "base/block_pool.h"
#include "base/check.h"

namespace holdfast {

// One buffer or several, addressed as one run of bytes. It does not own them.
//
// It remembers the part last touched, so access near the previous offset costs no search.
template <typename Byte>
class ScatterList {
 public:
  using Part = std::span<Byte>;

  uint64_t size() const { return size_; }

  // Empty unless it is one buffer.
  Part contiguous() const { return parts_ ? Part() : Part(single_, size_); }

  // A list of several parts is copied into a block of `pool`, which Clear() returns.
  void Assign(std::span<const Part> parts, BlockPool& pool) {
    Clear(pool);
    for (const Part& part : parts) size_ += part.size();
    if (parts.size() == 1) single_ = parts[0].data();
    if (parts.size() <= 1) return;
    count_ = static_cast<uint32_t>(parts.size());
    parts_ = pool.Take(parts.size_bytes());
    std::uninitialized_copy(parts.begin(), parts.end(), reinterpret_cast<Part*>(parts_.get()));
  }

  void Clear(BlockPool& pool) {
    if (parts_) pool.Return(std::move(parts_), count_ * sizeof(Part));
    *this = {};
  }

  void CopyOut(uint64_t offset, std::span<std::byte> to) {
    Walk(offset, to.size(), [&](Byte* piece, size_t done, size_t size) {
      std::memcpy(to.data() + done, piece, size);
    });
  }

  void CopyIn(uint64_t offset, std::span<const std::byte> from) {
    Walk(offset, from.size(), [&](Byte* piece, size_t done, size_t size) {
      std::memcpy(piece, from.data() + done, size);
    });
  }

 private:
  static constexpr size_t kAhead = 4096;

  // A long buffer is copied a datagram at a time, and the processor's own prefetching stops at each
  // page.
  void Prefetch(uint64_t offset, size_t size) const {
    constexpr size_t kLine = 64;
    if (size > kAhead) return;
    for (uint64_t at = offset + kAhead, end = std::min(at + size, size_); at < end; at += kLine) {
      __builtin_prefetch(single_ + at, /*write=*/!std::is_const_v<Byte>, /*locality=*/2);
    }
  }

  template <typename Visit>
  void Walk(uint64_t offset, size_t size, Visit visit) {
    if (size == 0) return;
    Check(offset <= size_ && size <= size_ - offset, "a copy stays inside its buffers");
    if (!parts_) {
      visit(single_ + offset, 0, size);
      if (size_ > kAhead) Prefetch(offset, size);
      return;
    }
    const auto* parts = reinterpret_cast<const Part*>(parts_.get());
    while (offset < cursor_offset_) cursor_offset_ -= parts[--cursor_].size();
    for (size_t done = 0; done < size;) {
      while (offset + done >= cursor_offset_ + parts[cursor_].size()) {
        cursor_offset_ += parts[cursor_++].size();
      }
      const Part rest = parts[cursor_].subspan(offset + done - cursor_offset_);
      const size_t step = std::min(rest.size(), size - done);
      visit(rest.data(), done, step);
      done += step;
    }
  }

  Byte* single_ = nullptr;
  uint64_t size_ = 0;
  BlockPool::Block parts_;
  uint32_t count_ = 0;
  uint32_t cursor_ = 0;
  uint64_t cursor_offset_ = 0;  // Where part `cursor_` begins.
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_SCATTER_LIST_H_
