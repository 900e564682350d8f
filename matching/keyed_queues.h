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
    if (fronts_.empty()) return nullptr;
    const auto found = fronts_.find(key);
    return found == fronts_.end() ? nullptr : found->second;
  }

  void PushBack(const Key& key, Member& member) {
    const auto [entry, first] = fronts_.emplace(key, &member);
    if (!first) static_cast<Node&>(member).LinkBefore(*entry->second);
  }

  void Remove(const Key& key, Member& member) {
    Node& node = member;
    const auto entry = fronts_.find(key);
    if (!node.linked()) return fronts_.erase(entry);
    if (entry->second == &member) entry->second = static_cast<Member*>(node.next());
    node.Unlink();
  }

 private:
  HashMap<Key, Member*> fronts_;
};

}  // namespace holdfast

#endif  // HOLDFAST_MATCHING_KEYED_QUEUES_H_
