#ifndef HOLDFAST_BASE_RING_H_
#define HOLDFAST_BASE_RING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/check.h"

namespace holdfast {

// A queue with indexing. Unlike std::deque, it allocates nothing while empty, and nothing once it
// has grown to its working size. Its owner bounds it.
template <typename T>
class Ring {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  T& operator[](size_t index) { return items_[(head_ + index) & (capacity_ - 1)]; }
  const T& operator[](size_t index) const { return items_[(head_ + index) & (capacity_ - 1)]; }
  T& front() { return (*this)[0]; }
  const T& front() const { return (*this)[0]; }
  T& back() { return (*this)[size_ - 1]; }

  void PushBack(const T& item) { PushBack(T(item)); }
  void PushBack(T&& item) {
    if (size_ == capacity_) Grow();
    (*this)[size_++] = std::move(item);
  }

  // The new item has whatever value its place had before.
  T& Extend() {
    if (size_ == capacity_) Grow();
    return (*this)[size_++];
  }

  // For an item that owns nothing, or has been moved from.
  void DropFront() {
    ++head_;
    --size_;
  }

  T PopFront() {
    Check(size_ > 0, "a ring that is popped holds something");
    T item = std::move(front());
    ++head_;
    --size_;
    return item;
  }

  T PopBack() {
    Check(size_ > 0, "a ring that is popped holds something");
    return std::move((*this)[--size_]);
  }

 private:
  [[gnu::noinline]] void Grow() {
    const uint32_t capacity = capacity_ == 0 ? 2 : 2 * capacity_;
    auto items = std::make_unique<T[]>(capacity);
    for (size_t i = 0; i < size_; ++i) items[i] = std::move((*this)[i]);
    items_ = std::move(items);
    capacity_ = capacity;
    head_ = 0;
  }

  std::unique_ptr<T[]> items_;
  uint32_t capacity_ = 0;  // Zero or a power of two.
  uint32_t head_ = 0;
  uint32_t size_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_RING_H_
