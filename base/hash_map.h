#ifndef HOLDFAST_BASE_HASH_MAP_H_
#define HOLDFAST_BASE_HASH_MAP_H_

#include <array>
#include <cstddef>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace holdfast {

// Abseil's hash map, made to survive running out of memory.
//
// Abseil records a table's new capacity before it allocates. If that throws, the table can be
// neither used nor destroyed. Only its own few fields have changed by then, so this puts them back.
template <typename Key, typename Value, typename... Hash>
class HashMap : private absl::flat_hash_map<Key, Value, Hash...> {
  using Base = absl::flat_hash_map<Key, Value, Hash...>;
  // So that nothing can throw once the table has grown.
  static_assert(std::is_nothrow_copy_constructible_v<Key> &&
                std::is_nothrow_move_constructible_v<Value>);

 public:
  using Base::at, Base::begin, Base::clear, Base::contains, Base::empty, Base::end, Base::erase,
      Base::extract, Base::find, Base::size;
  using typename Base::iterator, typename Base::key_type;

  // Does nothing if the key is there already. The value's constructor must not throw.
  template <typename... Arguments>
  std::pair<iterator, bool> emplace(const Key& key, Arguments&&... arguments) {
    void* fields = static_cast<Base*>(this);
    std::array<std::byte, sizeof(Base)> before;
    std::memcpy(before.data(), fields, before.size());
    try {
      return Base::try_emplace(key, std::forward<Arguments>(arguments)...);
    } catch (const std::bad_alloc&) {
      std::memcpy(fields, before.data(), before.size());
      throw;
    }
  }

  template <typename Predicate>
  void EraseIf(Predicate predicate) {
    absl::erase_if(static_cast<Base&>(*this), predicate);
  }

  Value& operator[](const Key& key) { return emplace(key).first->second; }
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_HASH_MAP_H_
