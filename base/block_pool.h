#ifndef HOLDFAST_BASE_BLOCK_POOL_H_
#define HOLDFAST_BASE_BLOCK_POOL_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <vector>

namespace holdfast {

// Hands out blocks of bytes in power-of-two size classes, and keeps returned ones for reuse.
//
// Its users bound what is in use. The pool bounds what it keeps: before a new block would take the
// two together past `limit`, spare blocks of other classes are freed.
class BlockPool {
 public:
  static constexpr size_t kSmallest = 16;
  static constexpr size_t kLargest = size_t{64} << 10;

  using Block = std::unique_ptr<std::byte[]>;

  explicit BlockPool(size_t limit) : limit_(limit) {}

  // The size of the block that holds `size` bytes.
  static constexpr size_t ClassSize(size_t size) {
    return std::bit_ceil(std::max(size, kSmallest));
  }

  // `size` is at most kLargest, and the same in both calls. The bytes are not initialised.
  Block Take(size_t size);
  void Return(Block block, size_t size);

  // In use and spare.
  size_t allocated() const { return allocated_; }

 private:
  static constexpr size_t kClasses = std::countr_zero(kLargest / kSmallest) + 1;

  static size_t ClassOf(size_t size) { return std::countr_zero(ClassSize(size) / kSmallest); }
  void MakeRoom(size_t bytes);

  size_t limit_;
  size_t allocated_ = 0;
  std::array<std::vector<Block>, kClasses> spare_;
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_BLOCK_POOL_H_
