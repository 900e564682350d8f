#ifndef HOLDFAST_BASE_SUBNET_H_
#define HOLDFAST_BASE_SUBNET_H_

#include <array>
#include <cstddef>
#include <cstring>

#include "holdfast/address.h"

namespace holdfast {

inline bool IsLocal(const Locator& locator) { return locator.kind() == Locator::Kind::kLocal; }

inline Locator LocalLocator(uint64_t host, uint64_t name) {
  const std::array parts{host, name};
  return *Locator::From(Locator::Kind::kLocal, std::as_bytes(std::span(parts)));
}

inline uint64_t LocalHostOf(const Locator& local) {
  uint64_t host = 0;
  std::memcpy(&host, local.bytes().data(), sizeof host);
  return host;
}

inline uint64_t LocalNameOf(const Locator& local) {
  uint64_t name = 0;
  std::memcpy(&name, local.bytes().last(sizeof name).data(), sizeof name);
  return name;
}

// The bits of a locator that name its host: all but the port of an IP one.
inline size_t AddressBits(const Locator& locator) {
  if (IsLocal(locator)) return 64;
  const bool ip = locator.kind() == Locator::Kind::kIpv4 || locator.kind() == Locator::Kind::kIpv6;
  return 8 * (locator.bytes().size() - (ip ? sizeof(uint16_t) : 0));
}

// Whether two locators are of one kind and agree in their first `bits`.
inline bool InSubnet(const Locator& locator, const Locator& network, size_t bits) {
  if (locator.kind() != network.kind() || bits > AddressBits(locator) ||
      bits > AddressBits(network))
    return false;
  for (size_t bit = 0; bit < bits; ++bit) {
    const std::byte differences = locator.bytes()[bit / 8] ^ network.bytes()[bit / 8];
    if ((differences & (std::byte{0x80} >> (bit % 8))) != std::byte{}) return false;
  }
  return true;
}

}  // namespace holdfast

#endif  // HOLDFAST_BASE_SUBNET_H_
