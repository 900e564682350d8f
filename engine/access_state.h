// The records of one-sided operations, at both ends. Initiator and Target act on them.

#ifndef HOLDFAST_ENGINE_ACCESS_STATE_H_
#define HOLDFAST_ENGINE_ACCESS_STATE_H_

#include <algorithm>
#include <cstdint>

#include "base/hash_map.h"
#include "base/list.h"
#include "base/scatter_list.h"
#include "engine/completion_sink.h"
#include "engine/copies.h"
#include "matching/sequencing.h"
#include "reliability/operation_window.h"
#include "reliability/reassembler.h"
#include "wire/access.h"

namespace holdfast {

// An initiator keeps the cost of its unanswered requests to one peer within this. It is part of the
// wire format.
inline constexpr uint64_t kAccessWindow = 256 << 10;

// About the memory that a request takes at its target. Data that goes straight into or out of a
// region takes none.
inline uint64_t CostOf(const wire::Access& access) {
  const bool stored = access.is_atomic() || (access.reads() && access.length <= wire::kMaxReply);
  return 256 + (stored ? std::max(access.length, access.payload_size()) : 0);
}

// A put, a get or an atomic, from its post until its target has answered; or else a flush.
struct AccessOperation : Copyable,
                         Incoming,
                         ListNode<struct OfEndpoint>,
                         ListNode<struct OfPeer>,
                         ListNode<struct Unstarted> {
  AccessOperation() : Incoming{Role::kReply} {}
  bool is_flush() const { return !header.is_access(); }
  bool is_long_get() const {
    return header.access.reads() && header.access.length > wire::kMaxReply;
  }

  PeerId peer{};
  Notify notify;
  ScatterList<std::byte> results;  // Empty once they have been given back.
  uint64_t serial = 0;             // Rises with each that the endpoint posts.
  uint64_t fence = 0;              // It waits for those with lower serials.
  Time not_before;
  Status failure;  // Of a flush: the first among what it covers.
  bool pulled = false;
  bool answering = false;  // Its reply has begun to arrive.
  bool withdrawn = false;
};

// One link's outstanding operations. Both lists are in order of serial.
struct OutgoingAccesses {
  uint64_t oldest() const { return all.empty() ? UINT64_MAX : all.front()->serial; }

  List<AccessOperation, OfPeer> all;
  List<AccessOperation, Unstarted> unstarted;
  HashMap<OperationNumber, AccessOperation*> started;
  uint64_t cost = 0;   // Of those started.
  uint64_t fence = 0;  // For whatever is posted next.
  MessageNumber next_atomic;
  bool target_is_closing = false;
};

// A peer's request, from its first frame until the answer has been acked.
struct Service : Outgoing,
                 Incoming,
                 ListNode<OfPeer>,
                 ListNode<struct Waiting>,
                 ListNode<struct Blocked> {
  Service() : Incoming{Role::kRequest} {}
  RegionKey key() const { return RegionKey{asked.tag}; }

  PeerId peer{};
  OperationNumber request;
  wire::MessageHeader asked;
  wire::Verdict verdict = wire::Verdict::kDone;
  std::byte* memory = nullptr;  // While a put writes to a region, or a long get reads from one.
  BlockPool::Block work;        // An atomic's payload, and then what the reply carries.
  bool complete = false;
};

// One link's services. Each is in `all`, and in at most one of the lists for Waiting.
struct IncomingAccesses {
  List<Service, OfPeer> all;
  OutOfOrderQueue<Service> early_atomics{kOperationWindow};
  List<Service, Waiting> atomics;  // Those that have their place in the order.
  List<Service, Waiting> replies;  // Waiting for room in the operation window.
  List<Service, Blocked> blocked;  // Complete, and waiting for room in the completion queue.
  uint64_t cost = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_ACCESS_STATE_H_
