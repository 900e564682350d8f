#ifndef HOLDFAST_PROVIDER_ENDPOINT_H_
#define HOLDFAST_PROVIDER_ENDPOINT_H_

#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <cstdint>
#include <optional>

#include "holdfast/endpoint.h"
#include "provider/address_vector.h"
#include "provider/collectives.h"
#include "provider/direction.h"
#include "provider/domain.h"
#include "provider/event_queue.h"
#include "provider/messages.h"
#include "provider/object.h"
#include "provider/open_mpi_mtl.h"
#include "provider/peers.h"
#include "provider/rma.h"

namespace holdfast::provider {

// A fid_ep of type FI_EP_RDM, which is one holdfast endpoint: its bindings, options and end.
class Endpoint final : public Object<fid_ep>, private Handler {
 public:
  static int Open(fid_domain* domain, fi_info* info, fid_ep** out, void* context);

  // One of the calls of Messages, under the lock.
  using Transfer = ssize_t (Messages::*)(const fi_msg_tagged&, uint64_t);
  ssize_t Run(Transfer transfer, const fi_msg_tagged& message, uint64_t flags) {
    return Post([&] { return (*messages_.*transfer)(message, flags); });
  }

  // The same for Rma.
  template <typename Arguments>
  ssize_t Run(ssize_t (Rma::*access)(const Arguments&, uint64_t), const Arguments& arguments,
              uint64_t flags) {
    return Post([&] { return (*rma_.*access)(arguments, flags); });
  }

  ssize_t Run(const CollectiveCall& call) {
    return Post([&] { return collectives_->Start(call); });
  }

  // Before a send from one buffer.
  void NoteSend(void* context, size_t size) const {
    if (serves_open_mpi_4_1_) CompleteOpenMpiSendRequest(context, size);
  }

  uint64_t send_flags() const { return sends_.default_flags; }
  uint64_t receive_flags() const { return receives_.default_flags; }

 private:
  Endpoint(Domain& domain, const fi_info& info, void* context);

  static int Create(Domain& parent, const fi_info& info, const void* caller, fid_ep** out,
                    void* context);

  template <typename Call>
  ssize_t Post(Call call) {
    return Guarded([&]() -> ssize_t {
      Dispatcher& dispatcher = domain_->dispatcher();
      const Dispatcher::Lock lock = dispatcher.Enter();
      if (!enabled_) return -FI_EOPBADSTATE;
      dispatcher.NotePost();
      const ssize_t result = call();
      if (result == -FI_EAGAIN) dispatcher.Drain();  // So that a retry needs no read.
      return result;
    });
  }

  int Bind(fid_t other, uint64_t flags) override;
  int BindAddresses(AddressVector& addresses);
  int BindQueue(CompletionQueue& queue, uint64_t flags);
  int BindCounter(Counter& counter, uint64_t flags);
  int Control(int command, void* argument) override;
  int Finish() override;
  // For the events of peers.
  void Handle(const Completion& event) override;

  int GetName(void* name, size_t* size);
  int Join(const void* target, uint64_t flags, fid_mc** out, void* context);
  int GetOption(int level, int option, void* value, size_t* size);
  int SetOption(int level, int option, const void* value, size_t size);
  ssize_t Cancel(void* context);

  Ref<Domain> domain_;
  Ref<AddressVector> addresses_;
  Ref<EventQueue> events_;
  Direction sends_;
  Direction receives_;
  Peers peers_{sends_};
  // All are set from Open() on.
  std::optional<holdfast::Endpoint> core_;
  std::optional<Messages> messages_;
  std::optional<Rma> rma_;
  std::optional<Collectives> collectives_;
  bool counts_ = false;  // A counter is bound.
  bool enabled_ = false;
  bool serves_open_mpi_4_1_ = false;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_ENDPOINT_H_
