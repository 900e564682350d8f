#ifndef HOLDFAST_BASE_POOL_H_
#define HOLDFAST_BASE_POOL_H_

#include <sanitizer/asan_interface.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "base/check.h"

namespace holdfast {

// Owns objects of one type at stable addresses, and reuses their memory. It grows a chunk at a
// time and never shrinks; its owner bounds it by size().
//
// Each object has a handle that is safe to give to users: Find() refuses a stale or invented one.
// A handle is never 0, and never has its top bit set.
template <typename T>
class Pool {
 public:
  // Pools with different salts are very unlikely to accept each other's handles.
  explicit Pool(uint32_t salt = 0) : first_generation_(2 * salt) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    ForEach([this](T& object) { Destroy(object); });
  }

  size_t size() const { return size_; }

  template <typename... Arguments>
  T& Create(Arguments&&... arguments) {
    if (free_.empty()) Grow();
    Slot& slot = At(free_.back());
    ASAN_UNPOISON_MEMORY_REGION(slot.storage.data(), sizeof(T));
    // T() would first zero the whole object, with a slow instruction.
    if constexpr (sizeof...(arguments) == 0)
      new (slot.storage.data()) T;
    else
      new (slot.storage.data()) T(std::forward<Arguments>(arguments)...);
    // Only now, since the constructor may throw.
    free_.pop_back();
    ++slot.generation;
    ++size_;
    return *slot.object();
  }

  void Destroy(T& object) {
    Slot& slot = *reinterpret_cast<Slot*>(&object);
    Check(slot.live(), "an object is destroyed once");
    object.~T();
    ASAN_POISON_MEMORY_REGION(slot.storage.data(), sizeof(T));
    ++slot.generation;
    --size_;
    free_.push_back(slot.index);
  }

  static uint64_t HandleOf(const T& object) {
    return reinterpret_cast<const Slot*>(&object)->handle();
  }

  T* Find(uint64_t handle) const {
    const auto index = static_cast<uint32_t>(handle);
    if (index >= capacity()) return nullptr;
    Slot& slot = At(index);
    return slot.live() && slot.handle() == handle ? slot.object() : nullptr;
  }

  // Visits every object, in an order that replays. `visit` may create and destroy objects.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (size_t index = 0; index < capacity(); ++index) {
      if (Slot& slot = At(index); slot.live()) visit(*slot.object());
    }
  }

 private:
  static constexpr size_t kChunkSlots = 64;

  struct Slot {
    bool live() const { return generation % 2 == 1; }
    uint64_t handle() const { return uint64_t{generation & 0x7fffffff} << 32 | index; }
    T* object() { return std::launder(reinterpret_cast<T*>(storage.data())); }

    alignas(T) std::array<std::byte, sizeof(T)> storage;  // First, so that a T* is a Slot*.
    uint32_t index;
    uint32_t generation;
  };
  using Chunk = std::array<Slot, kChunkSlots>;

  size_t capacity() const { return capacity_; }
  Slot& At(size_t index) const { return (*chunks_[index / kChunkSlots])[index % kChunkSlots]; }

  [[gnu::noinline]] void Grow() {
    free_.reserve(std::bit_ceil(capacity() + kChunkSlots));  // So that Destroy() cannot throw.
    chunks_.push_back(std::make_unique<Chunk>());
    capacity_ += kChunkSlots;
    for (size_t i = 1; i <= kChunkSlots; ++i) {
      const auto index = static_cast<uint32_t>(capacity() - i);
      At(index).index = index;
      At(index).generation = first_generation_;
      free_.push_back(index);
    }
  }

  std::vector<std::unique_ptr<Chunk>> chunks_;
  std::vector<uint32_t> free_;
  size_t capacity_ = 0;
  size_t size_ = 0;
  uint32_t first_generation_;
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_POOL_H_
