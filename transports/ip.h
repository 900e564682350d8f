// IP addresses in the kernel's form, and what can be asked of a socket.

#ifndef HOLDFAST_TRANSPORTS_IP_H_
#define HOLDFAST_TRANSPORTS_IP_H_

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "holdfast/address.h"
#include "holdfast/status.h"

namespace holdfast {

// An IPv4 or IPv6 address and port.
union SocketAddress {
  // "HOST:PORT" or "[IPV6]:PORT". Of a name with both kinds of address, IPv4 is used, so that two
  // hosts agree whatever order their resolvers prefer.
  static Result<SocketAddress> Resolve(std::string_view text);
  // `locator` is of an IP kind. `address` is of either IP family.
  static SocketAddress From(const Locator& locator);
  static SocketAddress From(const sockaddr& address);

  bool is_v6() const { return any.sa_family == AF_INET6; }
  socklen_t size() const { return is_v6() ? sizeof v6 : sizeof v4; }
  uint16_t port() const { return ntohs(v4.sin_port); }  // It lies at one offset in both.
  SocketAddress WithPort(uint16_t port) const;
  bool is_wildcard() const;

  // The first drops an IPv6 scope; the second keeps it, and is what Resolve() reads.
  Locator ToLocator() const;
  std::string ToString() const;

  sockaddr_in6 v6{};
  sockaddr_in v4;
  sockaddr any;
};

// The local address, with port 0, that the kernel would send to `remote` from. It sends nothing.
Result<SocketAddress> SourceToward(const SocketAddress& remote);

// Such as "10.1.0.0/16". Empty if the locator is of no IP kind, or `bits` is 0.
std::string SubnetText(const Locator& locator, uint8_t bits);

// How many bytes of datagrams this socket's buffer can be relied on to hold.
size_t UsableReceiveBuffer(int socket);

// How many datagrams the kernel has dropped at this socket.
uint64_t SocketOverflows(int socket);

// The largest datagram that an Ethernet frame of 1500 bytes carries.
constexpr size_t EthernetDatagram(bool v6) { return v6 ? 1452 : 1472; }

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_IP_H_
