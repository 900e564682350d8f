#ifndef HOLDFAST_MATCHING_MATCHER_H_
#define HOLDFAST_MATCHING_MATCHER_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/list.h"
#include "base/pool.h"
#include "holdfast/message.h"
#include "matching/keyed_queues.h"

namespace holdfast {

// What a message is matched by.
struct Envelope {
  friend bool operator==(const Envelope&, const Envelope&) = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Envelope& envelope) {
    // One word, since each costs a multiplication. The odd factor keeps tags and sources apart.
    const uint64_t origin = static_cast<uint64_t>(envelope.source) ^ uint64_t { envelope.context }
                                                                         << 16;
    return Hash::combine(std::move(hash), origin * 0x9e3779b97f4a7c15 + envelope.tag);
  }

  PeerId source{};
  Tag tag = 0;
  Context context = 0;
};

// The posted and unexpected queues, with MPI's order: a message goes to the earliest posted receive
// that selects it, wildcard or not, and a receive takes the earliest message that it selects.
//
// Selectors that ignore the same things have the same shape. Each shape has a hash table of
// receives and one of messages, so matching costs one lookup a shape at any depth. Exact tags
// always get tables, as do the first kMaxMaskedShapes shapes that mask the tag; the rest are
// scanned.
//
// It owns neither receives nor messages. Its owner bounds both.
class Matcher {
  struct Entry;

 public:
  static constexpr size_t kMaxMaskedShapes = 8;

  struct Posted : ListNode<Posted> {
    Selector selector;
    uint64_t order = 0;  // Set by Post(); rises with each.
    bool stays = false;  // It keeps its place when it matches, until it is removed.
  };

  class Unexpected : public ListNode<Unexpected> {
   public:
    Envelope envelope;

   private:
    friend class Matcher;
    Entry* entries_ = nullptr;
  };

  // The receive that this message matches, or null. TakeReceive() removes it, unless it stays.
  Posted* FindReceive(const Envelope& envelope);
  Posted* TakeReceive(const Envelope& envelope) {
    Posted* receive = FindReceive(envelope);
    if (receive != nullptr && !receive->stays) Remove(*receive);
    return receive;
  }
  // The message that this selector matches, or null. It stays queued until it is removed.
  Unexpected* FindMessage(const Selector& selector);

  // For a receive or a message that found no match.
  void Post(Posted& receive);
  void Keep(Unexpected& message);

  void Remove(Posted& receive);
  void Remove(Unexpected& message);

 private:
  // A message's place in one shape's table.
  struct Entry : ListNode<Entry> {
    Unexpected* message = nullptr;
    Entry* in_earlier_shape = nullptr;
  };

  struct Shape {
    Envelope KeyOf(const Envelope& envelope) const {
      return {any_source ? kAnyPeer : envelope.source, envelope.tag & ~ignore, envelope.context};
    }

    bool any_source = false;
    Tag ignore = 0;
    KeyedQueues<Envelope, Posted> receives;
    KeyedQueues<Envelope, Entry> messages;
  };

  // Makes the shape on first use. Null if it has no tables, which then stays so.
  Shape* ShapeOf(const Selector& selector);
  Shape* AddShape(const Selector& selector);
  void Index(Shape& shape, Unexpected& message);

  std::vector<Shape> shapes_;
  size_t masked_shapes_ = 0;
  List<Posted, Posted> scanned_receives_;
  List<Unexpected, Unexpected> messages_;  // All of them, in order of arrival.
  Pool<Entry> entries_;
  uint64_t posts_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_MATCHING_MATCHER_H_
