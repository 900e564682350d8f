#include "holdfast/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace holdfast {
namespace {

// The layout is in docs/wire-format.md.
constexpr std::byte kAddressFormat{1};
constexpr size_t kIncarnationAt = 1;
constexpr size_t kLocatorKindAt = 9;
constexpr size_t kLocatorSizeAt = 10;
constexpr size_t kLocatorAt = 11;
constexpr std::byte kHostKind{4};
constexpr size_t kEntryHeader = 2;

constexpr size_t kPortSize = 2;

bool SizeSuits(Locator::Kind kind, size_t size) {
  switch (kind) {
    case Locator::Kind::kNone:
      return size == 0;
    case Locator::Kind::kIpv4:
      return size == sizeof(in_addr) + kPortSize;
    case Locator::Kind::kIpv6:
      return size == sizeof(in6_addr) + kPortSize;
    case Locator::Kind::kOpaque:
      return size > 0 && size <= Locator::kMaxSize;
  }
  return false;
}

}  // namespace

std::optional<Locator> Locator::From(Kind kind, std::span<const std::byte> bytes) {
  if (!SizeSuits(kind, bytes.size())) return std::nullopt;
  Locator locator;
  locator.kind_ = kind;
  locator.size_ = static_cast<uint8_t>(bytes.size());
  std::copy(bytes.begin(), bytes.end(), locator.bytes_.begin());
  return locator;
}

std::string Locator::ToString() const {
  if (kind_ == Kind::kNone) return "nowhere";
  if (kind_ == Kind::kOpaque) {
    return absl::BytesToHexString({reinterpret_cast<const char*>(bytes_.data()), size_});
  }
  std::array<char, INET6_ADDRSTRLEN> host{};
  inet_ntop(kind_ == Kind::kIpv4 ? AF_INET : AF_INET6, bytes_.data(), host.data(), host.size());
  uint16_t port = 0;
  std::memcpy(&port, &bytes_[size_ - kPortSize], kPortSize);
  return kind_ == Kind::kIpv4 ? absl::StrCat(host.data(), ":", ntohs(port))
                              : absl::StrCat("[", host.data(), "]:", ntohs(port));
}

std::array<std::byte, Address::kSize> Address::ToBytes() const {
  std::array<std::byte, kSize> bytes{kAddressFormat};
  std::memcpy(&bytes[kIncarnationAt], &incarnation, sizeof incarnation);
  bytes[kLocatorKindAt] = static_cast<std::byte>(locator.kind());
  bytes[kLocatorSizeAt] = static_cast<std::byte>(locator.bytes().size());
  std::copy(locator.bytes().begin(), locator.bytes().end(), &bytes[kLocatorAt]);
  const std::span<std::byte> rest = std::span(bytes).subspan(kLocatorAt + locator.bytes().size());
  if (!host.empty()) {
    rest[0] = kHostKind;
    rest[1] = static_cast<std::byte>(
        host.copy(reinterpret_cast<char*>(&rest[kEntryHeader]), rest.size() - kEntryHeader));
  }
  return bytes;
}

Result<Address> Address::FromBytes(std::span<const std::byte> bytes) {
  if (bytes.size() != kSize) {
    return Status(StatusCode::kInvalidArgument,
                  absl::StrCat("a holdfast address has ", kSize, " bytes, not ", bytes.size()));
  }
  const size_t size = std::min(static_cast<size_t>(bytes[kLocatorSizeAt]), kSize - kLocatorAt);
  const std::optional<Locator> locator = Locator::From(
      static_cast<Locator::Kind>(bytes[kLocatorKindAt]), bytes.subspan(kLocatorAt, size));
  if (bytes[0] != kAddressFormat || !locator || locator->kind() == Locator::Kind::kNone) {
    return Status(StatusCode::kInvalidArgument, "these bytes are not a holdfast address");
  }
  Address address{.locator = *locator};
  std::memcpy(&address.incarnation, &bytes[kIncarnationAt], sizeof address.incarnation);
  if (const std::span<const std::byte> rest = bytes.subspan(kLocatorAt + size);
      rest[0] == kHostKind) {
    address.host.assign(reinterpret_cast<const char*>(&rest[kEntryHeader]),
                        std::min(static_cast<size_t>(rest[1]), rest.size() - kEntryHeader));
  }
  return address;
}

}  // namespace holdfast
