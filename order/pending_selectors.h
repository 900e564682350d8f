#ifndef HOLDFAST_ORDER_PENDING_SELECTORS_H_
#define HOLDFAST_ORDER_PENDING_SELECTORS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <tuple>

#include "holdfast/message.h"

namespace holdfast::order {

// The selectors of the receives that are waiting, each with a serial number that rises with the
// order of posting. All are in one context. A question costs two lookups for each mask in use.
class PendingSelectors {
 public:
  void Add(const Selector& selector, uint64_t serial) {
    keys_.insert(KeyOf(selector, serial));
    ++masks_[selector.ignore];
  }
  void Remove(const Selector& selector, uint64_t serial) {
    keys_.erase(KeyOf(selector, serial));
    if (--masks_[selector.ignore] == 0) masks_.erase(selector.ignore);
  }

  // Whether one whose number is below `serial` selects the message.
  bool SelectsBefore(const MessageInfo& message, uint64_t serial) const {
    for (const auto& [ignore, count] : masks_) {
      for (const PeerId source : {kAnyPeer, message.peer}) {
        const Selector alike{source, message.context, message.tag, ignore};
        const auto earliest = keys_.lower_bound(KeyOf(alike, 0));
        if (earliest != keys_.end() && *earliest < KeyOf(alike, serial)) return true;
      }
    }
    return false;
  }

 private:
  using Key = std::tuple<Tag, Tag, PeerId, uint64_t>;
  static Key KeyOf(const Selector& selector, uint64_t serial) {
    return {selector.ignore, selector.tag & ~selector.ignore, selector.source, serial};
  }

  std::set<Key> keys_;
  std::map<Tag, size_t> masks_;
};

}  // namespace holdfast::order

#endif  // HOLDFAST_ORDER_PENDING_SELECTORS_H_
