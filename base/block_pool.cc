#include "base/block_pool.h"

#include <utility>

#include "base/check.h"

namespace holdfast {

BlockPool::Block BlockPool::Take(size_t size) {
  Check(size <= kLargest, "a block has a size class");
  std::vector<Block>& spare = spare_[ClassOf(size)];
  if (spare.empty()) {
    MakeRoom(ClassSize(size));
    allocated_ += ClassSize(size);
    return std::make_unique_for_overwrite<std::byte[]>(ClassSize(size));
  }
  Block block = std::move(spare.back());
  spare.pop_back();
  return block;
}

void BlockPool::Return(Block block, size_t size) {
  spare_[ClassOf(size)].push_back(std::move(block));
}

void BlockPool::MakeRoom(size_t bytes) {
  for (size_t index = kClasses; index-- > 0;) {
    while (allocated_ + bytes > limit_ && !spare_[index].empty()) {
      spare_[index].pop_back();
      allocated_ -= kSmallest << index;
    }
  }
}

}  // namespace holdfast
