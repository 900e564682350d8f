#ifndef HOLDFAST_TRANSPORTS_LIBFABRIC_ENDPOINT_H_
#define HOLDFAST_TRANSPORTS_LIBFABRIC_ENDPOINT_H_

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/status.h"
#include "transports/bindings.h"

namespace holdfast {

// The libfabric objects behind one enabled datagram endpoint, and its packet memory: a row of
// slots, first those for sending. They are declared in the order that they are opened.
struct LibfabricEndpoint {
  // The provider's devices, each with the index to open it by. None if it has IP addresses.
  static Result<std::vector<InterfaceAddress>> Devices(const std::string& provider);
  static Result<std::unique_ptr<LibfabricEndpoint>> Open(const std::string& provider,
                                                         const Binding& binding);

  template <typename Object>
  struct Closer {
    void operator()(Object* object) const { fi_close(&object->fid); }
  };
  template <typename Object>
  using Owned = std::unique_ptr<Object, Closer<Object>>;

  // The provider may use `context` while an operation on the slot is outstanding.
  struct Slot {
    fi_context2 context{};
    std::byte* bytes = nullptr;
    Locator peer;  // Of a send.
  };

  bool uses_ip = false;
  size_t max_datagram = 0;
  size_t send_prefix = 0;
  size_t receive_prefix = 0;
  size_t send_slots = 0;
  std::vector<Slot> slots;
  std::unique_ptr<std::byte[]> memory;

  Owned<fid_fabric> fabric;
  Owned<fid_domain> domain;
  Owned<fid_mr> region;  // Null if the provider needs no registration.
  Owned<fid_av> addresses;
  Owned<fid_cq> send_queue;
  Owned<fid_cq> receive_queue;
  Owned<fid_ep> endpoint;
  int wait_descriptor = -1;
  Locator locator;
  Binding binding;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_LIBFABRIC_ENDPOINT_H_
