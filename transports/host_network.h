// What the kernel says of this host's interfaces, addresses and routes, through rtnetlink.

#ifndef HOLDFAST_TRANSPORTS_HOST_NETWORK_H_
#define HOLDFAST_TRANSPORTS_HOST_NETWORK_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/subnet.h"
#include "holdfast/status.h"
#include "process/descriptor.h"
#include "transports/ip.h"

namespace holdfast {

// One address of one interface. An interface that has none is listed once, with no family.
struct InterfaceAddress {
  bool has_address() const { return address.any.sa_family != AF_UNSPEC; }
  Realm realm() const { return has_address() ? RealmOf(address.ToLocator()) : Realm::kNone; }

  std::string name;
  SocketAddress address;  // With its scope, if it is link-local.
  uint8_t prefix_bits = 0;
  bool running = true;

  // Of the interface.
  int index = 0;
  std::string kind;                  // The kernel's word, such as "bridge". Empty for hardware.
  std::vector<std::string> aliases;  // Other names that select it.
  bool enslaved = false;             // It is a port of a bridge or a bond.
  bool strict_reverse_path = false;  // By rp_filter.
  bool has_uplink = false;           // One of its own ports leads off the host.
  bool bare = false;  // PlanBindings() sets it: it has only a link-local address, by design.

  // Of the address.
  bool tentative = false;      // The kernel is still checking that no other host has it.
  bool fleeting = false;       // It is temporary or deprecated.
  std::vector<Subnet> routes;  // What the kernel would reach from it, beside its own subnet.
  bool has_gateway = false;    // One of those goes through a router.
};

// In the kernel's order. It reads at most a few thousand routes.
Result<std::vector<InterfaceAddress>> InterfaceAddresses();

// Hears when the kernel changes an interface, an address or a route.
class NetworkNews {
 public:
  // If the system does not allow it, there is never any news.
  NetworkNews();

  int descriptor() const { return socket_.get(); }
  // True if there has been any since the last call.
  bool Take();

 private:
  Descriptor socket_;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_HOST_NETWORK_H_
