#ifndef HOLDFAST_MATCHING_KEYED_QUEUES_H_
#define HOLDFAST_MATCHING_KEYED_QUEUES_H_

#include "base/hash_map.h"
#include "base/list.h"

namespace holdfast {

// One first-in, first-out queue for each key, all of whose operations take constant time. A queue
// is a circle of its members, so an empty one takes no memory. It does not own them.
template <typename Key, typename Member>
class KeyedQueues {
  using Node = ListNode<Member>;

 public:
  Member* Front(const Key& key) const {
    if (first_ != nullptr && first_key_ == key) return first_;
    if (others_.empty()) return nullptr;
    const auto found = others_.find(key);
    return found == others_.end() ? nullptr : found->second;
  }

  void PushBack(const Key& key, Member& member) {
    Node& node = member;
    if (first_ == nullptr && others_.empty()) {
      first_key_ = key;
      first_ = &member;
    } else if (first_ != nullptr && first_key_ == key) {
      node.LinkBefore(*first_);
    } else if (const auto [entry, is_new] = others_.emplace(key, &member); !is_new) {
      node.LinkBefore(*entry->second);
    }
  }

  void Remove(const Key& key, Member& member) {
    if (first_ != nullptr && first_key_ == key) return Unlink(first_, member);
    const auto entry = others_.find(key);
    Unlink(entry->second, member);
    if (entry->second == nullptr) others_.erase(entry);
  }

 private:
  static void Unlink(Member*& front, Member& member) {
    Node& node = member;
    if (front == &member) front = node.linked() ? static_cast<Member*>(node.next()) : nullptr;
    node.Unlink();
  }

  // The front of each queue. Often there is only one queue, which then needs no hashing.
  Key first_key_{};
  Member* first_ = nullptr;
  HashMap<Key, Member*> others_;
};

}  // namespace holdfast

#endif  // HOLDFAST_MATCHING_KEYED_QUEUES_H_
