#ifndef HOLDFAST_PROVIDER_NAMES_H_
#define HOLDFAST_PROVIDER_NAMES_H_

#include <rdma/fabric.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "holdfast/address.h"

namespace holdfast::provider {

// As a source, it leaves the choice of interface and port to the settings.
inline constexpr const char* kAnySource = "0.0.0.0:0";

// libfabric's names for endpoints, in one addr_format. They are the bytes of a holdfast address,
// unless the program has asked for socket addresses. Those have no room for a token, and so are
// aliases.
class Names {
 public:
  // `format` is FI_FORMAT_UNSPEC, FI_SOCKADDR_IN or FI_SOCKADDR_IN6.
  explicit Names(uint32_t format) : format_(format) {}

  bool are_sockets() const { return format_ == FI_SOCKADDR_IN || format_ == FI_SOCKADDR_IN6; }
  const char* any_host() const { return format_ == FI_SOCKADDR_IN6 ? "::" : "0.0.0.0"; }
  const char* this_host() const { return format_ == FI_SOCKADDR_IN6 ? "::1" : "127.0.0.1"; }
  size_t size() const;

  Result<Address> Read(const void* name, size_t size) const;
  Result<Address> Read(const void* name) const { return Read(name, size()); }
  // False if it has no locator of the format's family.
  bool CanName(const Address& address) const;
  // Copies what fits, and stores the size needed. False if that is more than there was.
  bool Write(const Address& address, void* name, size_t* size) const;

 private:
  Locator::Kind family() const {
    return format_ == FI_SOCKADDR_IN6 ? Locator::Kind::kIpv6 : Locator::Kind::kIpv4;
  }

  uint32_t format_;
};

// The alias for a host and a port number.
Result<Address> ResolveService(const std::string& node, const std::string& service);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_NAMES_H_
