#ifndef HOLDFAST_BASE_SUBNET_H_
#define HOLDFAST_BASE_SUBNET_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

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

// The place of the local one, or the size of the list if there is none.
inline size_t PlaceOfLocal(std::span<const Locator> locators) {
  return std::ranges::find_if(locators, IsLocal) - locators.begin();
}

// Empty if there is none.
inline Locator LocalOf(std::span<const Locator> locators) {
  const size_t place = PlaceOfLocal(locators);
  return place < locators.size() ? locators[place] : Locator();
}

// The bytes of an address have room for only this much of a local locator.
inline constexpr uint64_t kPublishedHostBits = 0xffff;
inline constexpr uint64_t kLocalNameBits = (uint64_t{1} << 48) - 1;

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

inline bool SameHostAddress(const Locator& a, const Locator& b) {
  return InSubnet(a, b, AddressBits(a));
}

struct Subnet {
  bool Contains(const Locator& locator) const { return InSubnet(locator, network, bits); }
  friend bool operator==(const Subnet&, const Subnet&) = default;

  Locator network;
  uint8_t bits = 0;
};

// Addresses of one realm can be expected to reach each other. The better realms come first.
enum class Realm : uint8_t { kIpv4, kIpv6, kOpaque, kLoopback, kLinkLocal, kLocal, kNone };

inline Realm RealmOf(const Locator& locator) {
  const std::span<const std::byte> bytes = locator.bytes();
  switch (locator.kind()) {
    case Locator::Kind::kIpv4:
      return bytes[0] == std::byte{127} ? Realm::kLoopback : Realm::kIpv4;
    case Locator::Kind::kIpv6:
      if (bytes[0] == std::byte{0xfe} && (bytes[1] & std::byte{0xc0}) == std::byte{0x80})
        return Realm::kLinkLocal;
      return std::ranges::count(bytes.first(15), std::byte{}) == 15 && bytes[15] == std::byte{1}
                 ? Realm::kLoopback
                 : Realm::kIpv6;
    case Locator::Kind::kOpaque:
      return Realm::kOpaque;
    case Locator::Kind::kLocal:
      return Realm::kLocal;
    default:
      return Realm::kNone;
  }
}

}  // namespace holdfast

#endif  // HOLDFAST_BASE_SUBNET_H_
