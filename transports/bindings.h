// Chooses the addresses that an endpoint listens on, and their order.

#ifndef HOLDFAST_TRANSPORTS_BINDINGS_H_
#define HOLDFAST_TRANSPORTS_BINDINGS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "holdfast/options.h"
#include "holdfast/status.h"
#include "transports/host_network.h"

namespace holdfast {

// Where one transport is to listen.
struct Binding : InterfaceAddress {
  PortRange ports;              // To choose from, if the address has port 0.
  uint16_t preferred_port = 0;  // It is tried before those.
  bool discovered = false;      // The kernel listed it, so it is bound even if it is tentative.
  // Another interface is on the same subnet, so the routing table cannot be left to choose.
  bool pinned = false;
  // It stands in for another address of its interface, and comes after shared memory in the
  // endpoint's list. So it does not change the numbers of the others.
  bool standby = false;
  bool likely = true;       // To reach other hosts; or else it was asked for.
  const char* reason = "";  // Why it has its place.
  std::string advice;       // As in OwnInterface.
  // If this is set, the transport opens further descriptors only when it needs them, and says so.
  std::function<void()> on_new_descriptor;
};

struct BindingPlan {
  struct Omission {
    InterfaceAddress address;
    const char* reason;
  };

  std::vector<Binding> bindings;  // The likeliest to reach peers come first.
  std::vector<Omission> omitted;
  bool fixed = false;  // `bind` names the one address.
};

// What the options' bind, interfaces and ports mean on a host with these addresses. It is a pure
// function, but for looking up a name in `bind`. It leaves room for shared memory's locator if that
// is `shared`. Only then can the plan be empty.
Result<BindingPlan> PlanBindings(const EndpointOptions& options, std::vector<InterfaceAddress> all,
                                 bool shared);

// Binds a socket to the binding's address, and returns that with its port.
Result<SocketAddress> Bind(int socket, const Binding& binding);

// Where others can reach a socket that is bound to `bound`, which may be a wildcard.
Locator Advertised(const SocketAddress& bound);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_BINDINGS_H_
