// How endpoints are named.

#ifndef HOLDFAST_ADDRESS_H_
#define HOLDFAST_ADDRESS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "holdfast/status.h"

namespace holdfast {

// Where a transport sends datagrams: an IP address and port, or bytes of the transport's own.
class Locator {
 public:
  enum class Kind : uint8_t {
    kNone = 0,
    kIpv4 = 1,    // 4 bytes of address and 2 of port, both in network order.
    kIpv6 = 2,    // 16 and 2.
    kOpaque = 3,  // 1 to kMaxSize bytes.
    kLocal = 6,   // For shared memory: 8 bytes that name the host, and 8 the endpoint.
  };
  static constexpr size_t kMaxSize = 32;

  Locator() = default;
  // Nothing if `bytes` has the wrong size for `kind`.
  static std::optional<Locator> From(Kind kind, std::span<const std::byte> bytes);

  Kind kind() const { return kind_; }
  std::span<const std::byte> bytes() const { return {bytes_.data(), size_}; }
  // "10.0.0.1:7000", "[::1]:7000", or hexadecimal digits.
  std::string ToString() const;

  // It is done for every datagram, and GCC would compare the array a byte at a time.
  friend bool operator==(const Locator& a, const Locator& b) {
    return std::memcmp(a.bytes_.data(), b.bytes_.data(), kMaxSize) == 0 && a.kind_ == b.kind_ &&
           a.size_ == b.size_;
  }

 private:
  std::array<std::byte, kMaxSize> bytes_{};
  Kind kind_ = Kind::kNone;
  uint8_t size_ = 0;
};

// Names one endpoint: its incarnation, a random number that it draws when it opens, and where to
// reach it. A restarted process is another incarnation, and so another peer.
//
// Its token admits whoever has it, so hand an address only to those who may reach the endpoint.
//
// An alias has incarnation 0, and stands for whichever endpoint first answers at its locator. It
// has no token, and so reaches only an endpoint that needs none: see docs/security.md.
struct Address {
  using Token = std::array<std::byte, 12>;

  static constexpr size_t kSize = 64;
  static constexpr size_t kMaxLocators = 16;

  // The alias for "HOST:PORT" or "[IPV6]:PORT". Of a name with both kinds of address, IPv4 is used.
  static Result<Address> Resolve(std::string_view host_and_port);

  // The form to hand to other processes. It keeps the token, the rank, the locators that fit, and
  // then the name if that does. The rest come with the first contact.
  std::array<std::byte, kSize> ToBytes() const;
  static Result<Address> FromBytes(std::span<const std::byte> bytes);

  friend bool operator==(const Address&, const Address&) = default;

  uint64_t incarnation = 0;
  std::vector<Locator> locators;  // One for each of its interfaces, the likeliest first.
  std::string host;               // Its name, for messages. It may be empty.
  std::optional<uint32_t> rank;   // Its number in its job, if it has one.
  Token token{};                  // Random; or zeros, if the endpoint needs none.
};

}  // namespace holdfast

#endif  // HOLDFAST_ADDRESS_H_
