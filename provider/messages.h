#ifndef HOLDFAST_PROVIDER_MESSAGES_H_
#define HOLDFAST_PROVIDER_MESSAGES_H_

#include <rdma/fi_tagged.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "base/hash_map.h"
#include "holdfast/endpoint.h"
#include "provider/direction.h"
#include "provider/operations.h"
#include "provider/peers.h"

namespace holdfast::provider {

// One endpoint's sends and receives, tagged and not. Each call needs the domain's lock, and returns
// 0 or a negative error. `flags` holds FI_MSG or FI_TAGGED beside the operation's own.
class Messages final : private Operations::Owner, private Chore {
 public:
  Messages(holdfast::Endpoint& endpoint, Dispatcher& dispatcher, const Peers& peers,
           const Direction& sends, const Direction& receives, uint64_t capabilities)
      : endpoint_(endpoint),
        dispatcher_(dispatcher),
        peers_(peers),
        sends_(sends),
        receives_(receives),
        capabilities_(capabilities) {}

  ssize_t Send(const fi_msg_tagged& message, uint64_t flags);
  // A send that has no completion.
  ssize_t Inject(const fi_msg_tagged& message, uint64_t flags);
  // Also peeks, claims and discards.
  ssize_t Receive(const fi_msg_tagged& given, uint64_t flags);
  void Cancel(void* context);

  // FI_OPT_MIN_MULTI_RECV.
  size_t& min_multi_receive() { return min_multi_receive_; }

  // From the first tagged receive on, the order of matches is recorded and steered, if the folder
  // asks for that. EndOrder() comes before the endpoint closes.
  void KeepOrderIn(std::string folder) { order_folder_ = std::move(folder); }
  void EndOrder();

  void ServeOpenMpi41() { serves_open_mpi_4_1_ = true; }
  void ServeMpich() { serves_mpich_ = true; }

 private:
  using Operation = Operations::Operation;

  void BeginOrder();
  bool Poll() override;
  ssize_t ReceiveSteered(const fi_msg_tagged& message, const Selector& selector, uint64_t flags);
  bool PutsPeekOff(const Selector& selector);
  ssize_t Peek(const fi_msg_tagged& message, const Selector& selector, uint64_t flags);
  ssize_t ReceiveClaimed(const fi_msg_tagged& message, ReceiveBuffers buffers, uint64_t flags);
  template <typename Call>
  ssize_t Post(const fi_msg_tagged& message, uint64_t flags, Call call);
  void OnCompletion(Operation& operation, const Completion& completion) override;
  Entry Describe(void* context, uint64_t flags, const MessageInfo& message) const;

  holdfast::Endpoint& endpoint_;
  Dispatcher& dispatcher_;
  const Peers& peers_;
  const Direction& sends_;
  const Direction& receives_;
  uint64_t capabilities_;
  size_t min_multi_receive_ = 64;
  Operations operations_{*this};
  HashMap<void*, MessageInfo> claims_;  // By the context of the peek.
  bool serves_open_mpi_4_1_ = false;
  bool serves_mpich_ = false;
  unsigned peeks_put_off_ = 0;
  std::string order_folder_;  // Until BeginOrder().
  std::unique_ptr<order::Steering> steering_;
  // For the provider's own sends, of which the program must hear nothing.
  struct Unheard final : Handler {
    void Handle(const Completion& /*completion*/) override {}
  } unheard_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_MESSAGES_H_
