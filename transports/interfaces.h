// The lists by which users choose among this host's interfaces.

#ifndef HOLDFAST_TRANSPORTS_INTERFACES_H_
#define HOLDFAST_TRANSPORTS_INTERFACES_H_

#include <string>
#include <string_view>
#include <vector>

#include "holdfast/status.h"
#include "transports/host_network.h"

namespace holdfast {

// Those of `candidates` that a list such as "ib*,10.1.0.0/16,^ib3" selects, in the order of its
// items. An item is a name, in which * and ? are wildcards, an address or a subnet. From the first
// ^ on, items exclude. It is an error if nothing is left, or if a subnet is malformed.
Result<std::vector<InterfaceAddress>> SelectInterfaces(
    std::string_view list, const std::vector<InterfaceAddress>& candidates);

// The items of such a list that name one interface to use, and that is not among the candidates.
std::vector<std::string> UnknownInterfaces(const std::string& list,
                                           const std::vector<InterfaceAddress>& candidates);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_INTERFACES_H_
