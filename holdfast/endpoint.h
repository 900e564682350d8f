#ifndef HOLDFAST_ENDPOINT_H_
#define HOLDFAST_ENDPOINT_H_

#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/buffers.h"
#include "holdfast/counters.h"
#include "holdfast/links.h"
#include "holdfast/message.h"
#include "holdfast/remote.h"
#include "holdfast/request.h"
#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast {

// Sends and receives tagged messages. Each arrives intact and once, and those from one sender in
// one context are matched in the order they were sent, by MPI's rules. An operation that waits on a
// peer that has died fails, with a status that names the peer and the cause.
//
// Any thread may make any call. Operations come in three forms: blocking; Start, which returns a
// request; and Post, which reports to the endpoint's completion queue. One that has been moved
// from can only be assigned to or destroyed.
class Endpoint {
 public:
  Endpoint(Endpoint&&) noexcept = default;
  Endpoint& operator=(Endpoint other) noexcept {
    core_.swap(other.core_);
    return *this;
  }
  // Calls ReleaseBuffers(), and then Close(). So every send that has completed is delivered, or its
  // loss is logged. exit() does the same to the endpoints that are still open.
  ~Endpoint();

  Address address() const;
  Counters counters() const;
  // Of every peer that is still known, ended ones too. Both are empty after Close().
  std::vector<LinkStatistics> links() const;
  std::vector<InterfaceStatistics> interfaces() const;

  // Costs no traffic until the peer is used, and returns the same id for a peer that is known. A
  // peer need not be added to be heard: its id comes with its messages.
  Result<PeerId> AddPeer(const Address& address);
  // Fails what waits on the peer and discards its unmatched messages. It can then be added again.
  Status RemovePeer(PeerId peer);
  // Checks on the peer from now on, even while nothing waits on it, so that its death is noticed.
  Status Watch(PeerId peer);
  Result<Address> PeerAddress(PeerId peer) const;

  Completion Send(PeerId peer, SendBuffers message, const SendOptions& options = {});
  Completion Receive(ReceiveBuffers buffers, const Selector& selector = {});
  Completion ReceiveClaimed(ReceiveBuffers buffers, MessageId claim);
  // Waits for a message, and sets it aside so that no other receive can take it. The completion
  // gives its size, and the claim to receive it through. Empty buffers then discard it.
  Completion Claim(const Selector& selector = {});

  // Sends a copy of a short message, or fails at once, with kTryAgain if there is no room for one.
  // No completion follows, and the options' level and `copy` are ignored.
  Status TrySend(PeerId peer, SendBuffers message, const SendOptions& options = {});

  Request StartSend(PeerId peer, SendBuffers message, const SendOptions& options = {});
  Request StartReceive(ReceiveBuffers buffers, const Selector& selector = {});
  Request StartReceiveClaimed(ReceiveBuffers buffers, MessageId claim);
  Request StartClaim(const Selector& selector = {});

  // On success, exactly one completion with this `user_data` follows. On failure none does.
  Result<OperationId> PostSend(PeerId peer, SendBuffers message, const SendOptions& options,
                               void* user_data);
  Result<OperationId> PostReceive(ReceiveBuffers buffers, const Selector& selector,
                                  void* user_data);
  Result<OperationId> PostReceiveClaimed(ReceiveBuffers buffers, MessageId claim, void* user_data);
  Result<OperationId> PostClaim(const Selector& selector, void* user_data);
  // A receive that keeps its place and packs message after message into `buffer`, until fewer than
  // `min_free` bytes, or none, are left. Each has a completion; all but the last say `more`.
  Result<OperationId> PostReceiveMany(std::span<std::byte> buffer, size_t min_free,
                                      const Selector& selector, void* user_data);
  // One-sided operations take effect exactly once, while the target makes no call, and complete
  // when they have. Atomics reach a peer in the order they were posted; nothing else is ordered.
  Completion Put(const Remote& to, SendBuffers data, const PutOptions& options = {});
  Completion Get(const Remote& from, ReceiveBuffers buffers);
  Completion Apply(const Remote& at, const Atomic& atomic);
  Request StartPut(const Remote& to, SendBuffers data, const PutOptions& options = {});
  Request StartGet(const Remote& from, ReceiveBuffers buffers);
  Request StartApply(const Remote& at, const Atomic& atomic);
  Result<OperationId> PostPut(const Remote& to, SendBuffers data, const PutOptions& options,
                              void* user_data);
  Result<OperationId> PostGet(const Remote& from, ReceiveBuffers buffers, void* user_data);
  Result<OperationId> PostApply(const Remote& at, const Atomic& atomic, void* user_data);

  // Apply() to one element. Each returns it as it was. T must be named, since a literal's own type
  // is seldom the element's.
  template <typename T>
  Result<T> FetchAndOp(const Remote& at, AtomicOp op, std::type_identity_t<T> operand) {
    return Fetch<T>(at, op, {&operand, op == AtomicOp::kRead ? 0 : sizeof operand}, {});
  }
  template <typename T>
  Result<T> Swap(const Remote& at, std::type_identity_t<T> value) {
    return FetchAndOp<T>(at, AtomicOp::kWrite, value);
  }
  template <typename T>
  Result<T> CompareAndSwap(const Remote& at, std::type_identity_t<T> expected,
                           std::type_identity_t<T> value) {
    return Fetch<T>(at, AtomicOp::kCompareAndSwap, {&value, sizeof value},
                    {&expected, sizeof expected});
  }

  // What is posted to the peer from now on, messages too, starts only once the one-sided
  // operations that were posted to it before have ended. It does not block. If one of those is
  // denied, the one-sided operations behind the fence are cancelled, up to the next flush.
  Status Fence(PeerId peer);
  // This waits for earlier sends to be delivered too, and cancels nothing.
  Status FenceAll(PeerId peer);
  // Waits for the one-sided operations posted so far to the peer, or to all. It reports the first
  // failure there since the last flush, even if a completion has reported that too.
  Status Flush(PeerId peer = kAnyPeer);
  Request StartFlush(PeerId peer = kAnyPeer);

  // True if the operation now completes as cancelled. That is possible for a receive that has not
  // matched, and for a send or a one-sided operation of which nothing has left.
  bool Cancel(OperationId operation);

  // The message that a receive would match now, if any. It fails if there is none and the source
  // has ended. TryClaim() also sets the message aside.
  Result<std::optional<MessageInfo>> Probe(const Selector& selector = {});
  Result<std::optional<MessageInfo>> TryClaim(const Selector& selector = {});

  // Cancels the context's unmatched receives, and discards its unmatched messages. One that is
  // still on its way arrives as the first of the context's next use.
  void ReleaseContext(Context context);

  // Lets go of every buffer, as a destroyed Request does. Requests and blocking calls complete with
  // kClosed, and posted operations that have not completed never will.
  void ReleaseBuffers();

  // Fails the unmatched receives, waits for every send and one-sided operation, tells the peers,
  // and frees the port. It waits until each peer has what it was sent, closes or is lost; only
  // `timeout`, SIGINT or SIGTERM ends that sooner. The result is ok unless something was abandoned,
  // now or earlier, that no completion has reported.
  Status Close(std::optional<Duration> timeout = std::nullopt);

  // For a program without the background thread: when one is readable, call Domain::Poll().
  std::vector<int> descriptors() const;

 private:
  friend class Domain;
  explicit Endpoint(std::shared_ptr<EndpointCore> core) : core_(std::move(core)) {}

  template <typename T>
  Result<T> Fetch(const Remote& at, AtomicOp op, SendBuffers operand, SendBuffers comparand) {
    T old{};
    const Status status =
        Apply(at, {op, AtomicTypeOf<T>(), operand, comparand, {&old, sizeof old}}).status;
    return status.ok() ? Result<T>(old) : status;
  }

  std::shared_ptr<EndpointCore> core_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENDPOINT_H_
