#include "provider/names.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.h"
#include "transports/ip.h"

namespace holdfast::provider {

size_t Names::size() const {
  if (!are_sockets()) return Address::kSize;
  return format_ == FI_SOCKADDR_IN6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
}

Result<Address> Names::Read(const void* name, size_t size) const {
  if (!are_sockets()) return Address::FromBytes({static_cast<const std::byte*>(name), size});
  SocketAddress socket;
  if (size >= this->size()) std::memcpy(&socket.v6, name, this->size());
  if (socket.any.sa_family != (format_ == FI_SOCKADDR_IN6 ? AF_INET6 : AF_INET))
    return Invalid("these bytes are not a socket address of the format that was asked for");
  return Address{.locators = {socket.ToLocator()}};
}

bool Names::CanName(const Address& address) const {
  return !are_sockets() || std::ranges::count(address.locators, family(), &Locator::kind) > 0;
}

bool Names::Write(const Address& address, void* name, size_t* size) const {
  const size_t room = std::exchange(*size, this->size());
  const auto copy = [&](const void* bytes) {
    std::copy_n(static_cast<const std::byte*>(bytes), std::min(room, *size),
                static_cast<std::byte*>(name));
  };
  if (are_sockets()) {
    const SocketAddress socket =
        SocketAddress::From(*std::ranges::find(address.locators, family(), &Locator::kind));
    copy(&socket.v6);
  } else {
    copy(address.ToBytes().data());
  }
  return room >= *size;
}

Result<Address> ResolveService(const std::string& node, const std::string& service) {
  const bool bare_ipv6 = node.find(':') != std::string::npos && !node.starts_with('[');
  return Address::Resolve((bare_ipv6 ? "[" + node + "]" : node) + ":" + service);
}

}  // namespace holdfast::provider
