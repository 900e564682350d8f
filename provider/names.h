// libfabric's names for endpoints, which here are the bytes of a holdfast address.

#ifndef HOLDFAST_PROVIDER_NAMES_H_
#define HOLDFAST_PROVIDER_NAMES_H_

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "holdfast/address.h"

namespace holdfast::provider {

// As a source, it leaves the choice of interface and port to the settings.
inline constexpr const char* kAnySource = "0.0.0.0:0";

inline Result<Address> ReadName(const void* name) {
  return Address::FromBytes({static_cast<const std::byte*>(name), Address::kSize});
}

// Copies what fits, and stores the size needed. False if that is more than there was.
inline bool WriteName(const Address& address, void* name, size_t* size) {
  const size_t room = std::exchange(*size, Address::kSize);
  std::copy_n(address.ToBytes().begin(), std::min(room, Address::kSize),
              static_cast<std::byte*>(name));
  return room >= Address::kSize;
}

// The alias for a host and a port number.
inline Result<Address> ResolveService(const std::string& node, const std::string& service) {
  const bool bare_ipv6 = node.find(':') != std::string::npos && !node.starts_with('[');
  return Address::Resolve((bare_ipv6 ? "[" + node + "]" : node) + ":" + service);
}

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_NAMES_H_
