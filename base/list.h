// An intrusive, doubly linked list: joining and leaving cost no allocation and no search.

#ifndef HOLDFAST_BASE_LIST_H_
#define HOLDFAST_BASE_LIST_H_

#include "base/check.h"

namespace holdfast {

// Derive from this to be a member of at most one list at a time; use one `Role` for each list that
// an object can be in at once. A member that is destroyed leaves its list.
template <typename Role = void>
class ListNode {
 public:
  ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;
  ~ListNode() { Unlink(); }

  bool linked() const { return next_ != this; }
  ListNode* next() const { return next_; }

  void LinkBefore(ListNode& position) {
    Check(!linked(), "a node is in one list at a time");
    previous_ = position.previous_;
    next_ = &position;
    previous_->next_ = next_->previous_ = this;
  }

  void Unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  ListNode* previous_ = this;
  ListNode* next_ = this;
};

// Does not own its members.
template <typename T, typename Role = void>
class List {
  using Node = ListNode<Role>;

 public:
  bool empty() const { return !head_.linked(); }

  // Each returns null where there is no such member.
  T* front() const { return Member(head_.next()); }
  T* After(const T& item) const { return Member(static_cast<const Node&>(item).next()); }
  T* PopFront() {
    T* item = front();
    if (item != nullptr) Remove(*item);
    return item;
  }

  void PushBack(T& item) { static_cast<Node&>(item).LinkBefore(head_); }

  static bool Linked(const T& item) { return static_cast<const Node&>(item).linked(); }
  // Does nothing to an item that is in no list.
  static void Remove(T& item) { static_cast<Node&>(item).Unlink(); }

 private:
  T* Member(Node* node) const { return node == &head_ ? nullptr : static_cast<T*>(node); }

  Node head_;
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_LIST_H_
