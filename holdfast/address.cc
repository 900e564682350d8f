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
constexpr size_t kEntriesAt = 9;
constexpr std::byte kHostKind{4};
constexpr std::byte kRankKind{5};
constexpr auto kLastKind =
    static_cast<std::byte>(Locator::Kind::kLocal);  // Later ones are skipped.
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
    case Locator::Kind::kLocal:
      return size == 2 * sizeof(uint64_t);
    case Locator::Kind::kOpaque:
      return size > 0 && size <= Locator::kMaxSize;
  }
  return false;
}

// The bytes of an address hold only such locators.
bool IsOfAnInterface(const Locator& locator) {
  return locator.kind() != Locator::Kind::kNone && locator.kind() != Locator::Kind::kLocal;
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
  if (kind_ == Kind::kLocal) return "shared memory";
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
  std::span<std::byte> rest = std::span(bytes).subspan(kEntriesAt);
  const auto append = [&](std::byte kind, std::span<const std::byte> entry) {
    rest[0] = kind;
    rest[1] = static_cast<std::byte>(entry.size());
    std::copy(entry.begin(), entry.end(), &rest[kEntryHeader]);
    rest = rest.subspan(kEntryHeader + entry.size());
  };
  if (rank) append(kRankKind, std::as_bytes(std::span(&*rank, 1)));
  for (const Locator& locator : locators) {
    if (!IsOfAnInterface(locator)) continue;
    if (kEntryHeader + locator.bytes().size() > rest.size()) break;
    append(static_cast<std::byte>(locator.kind()), locator.bytes());
  }
  if (!host.empty() && rest.size() > kEntryHeader) {
    append(kHostKind,
           std::as_bytes(std::span(host)).first(std::min(host.size(), rest.size() - kEntryHeader)));
  }
  return bytes;
}

Result<Address> Address::FromBytes(std::span<const std::byte> bytes) {
  if (bytes.size() != kSize) {
    return Status(StatusCode::kInvalidArgument,
                  absl::StrCat("a holdfast address has ", kSize, " bytes, not ", bytes.size()));
  }
  const auto invalid = [] {
    return Status(StatusCode::kInvalidArgument, "these bytes are not a holdfast address");
  };
  Address address;
  std::memcpy(&address.incarnation, &bytes[kIncarnationAt], sizeof address.incarnation);
  for (auto rest = bytes.subspan(kEntriesAt);
       rest.size() > kEntryHeader && rest[0] != std::byte{};) {
    const auto size = static_cast<size_t>(rest[1]);
    if (size > rest.size() - kEntryHeader) return invalid();
    const std::span<const std::byte> entry = rest.subspan(kEntryHeader, size);
    if (rest[0] == kHostKind) {
      address.host.assign(reinterpret_cast<const char*>(entry.data()), size);
    } else if (rest[0] == kRankKind && size == sizeof(uint32_t)) {
      std::memcpy(&address.rank.emplace(), entry.data(), size);
    } else if (const auto locator = Locator::From(static_cast<Locator::Kind>(rest[0]), entry)) {
      if (!IsOfAnInterface(*locator)) return invalid();
      address.locators.push_back(*locator);
    } else if (rest[0] <= kLastKind) {
      return invalid();
    }
    rest = rest.subspan(kEntryHeader + size);
  }
  if (bytes[0] != kAddressFormat || address.locators.empty()) return invalid();
  return address;
}

}  // namespace holdfast
