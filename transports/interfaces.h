// Chooses among this host's interfaces.

#ifndef HOLDFAST_TRANSPORTS_INTERFACES_H_
#define HOLDFAST_TRANSPORTS_INTERFACES_H_

#include <string>
#include <string_view>
#include <vector>

#include "holdfast/options.h"
#include "holdfast/status.h"
#include "transports/ip.h"

namespace holdfast {

// Those of `candidates` that a list such as "ib*,10.1.0.0/16,^ib3" selects, in the order of its
// items. An item is a name, in which * and ? are wildcards, an address or a subnet. From the first
// ^ on, items exclude. It is an error if nothing is left, or if a subnet is malformed.
Result<std::vector<InterfaceAddress>> SelectInterfaces(
    std::string_view list, const std::vector<InterfaceAddress>& candidates);

// The items of such a list that name one interface to use, and that this host does not have.
std::vector<std::string> UnknownInterfaces(const std::string& list);

// Where one transport is to listen.
struct Binding : InterfaceAddress {
  PortRange ports;  // To choose from, if the address has port 0.
  // Another interface is on the same subnet, so the routing table cannot be left to choose.
  bool pinned = false;
};

// What the options' bind, interfaces and ports mean together: from 1 to Address::kMaxLocators.
Result<std::vector<Binding>> PlanBindings(
    const EndpointOptions& options,
    const std::vector<InterfaceAddress>& all = InterfaceAddresses());

// Binds a socket to the binding's address, and returns that with its port.
Result<SocketAddress> Bind(int socket, const Binding& binding);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_INTERFACES_H_
