#include "holdfast/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace holdfast {
namespace {

// The layout is in docs/wire-format.md.
constexpr std::byte kAddressFormat{2};
constexpr std::byte kFormatOfWireVersion1{1};
constexpr size_t kIncarnationAt = 1;
constexpr size_t kTokenAt = kIncarnationAt + sizeof(uint64_t);
constexpr size_t kEntriesAt = kTokenAt + sizeof(Address::Token);
// An entry begins with one byte: its kind, above its size less one.
constexpr int kSizeBits = 5;
constexpr size_t kMaxEntry = size_t{1} << kSizeBits;
constexpr uint8_t kHostKind = 4;
constexpr uint8_t kRankKind = 5;
constexpr uint8_t kLaterKind = 7;  // It is skipped.
static_assert(Locator::kMaxSize <= kMaxEntry);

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
  std::ranges::copy(token, &bytes[kTokenAt]);
  std::span<std::byte> rest = std::span(bytes).subspan(kEntriesAt);
  const auto append = [&](uint8_t kind, std::span<const std::byte> entry) {
    rest[0] = static_cast<std::byte>(size_t{kind} << kSizeBits | (entry.size() - 1));
    std::ranges::copy(entry, &rest[1]);
    rest = rest.subspan(1 + entry.size());
  };
  if (rank) append(kRankKind, std::as_bytes(std::span(&*rank, 1)));
  for (const Locator& locator : locators) {
    if (!IsOfAnInterface(locator)) continue;
    if (locator.bytes().size() >= rest.size()) break;
    append(static_cast<uint8_t>(locator.kind()), locator.bytes());
  }
  if (!host.empty() && rest.size() > 1) {
    append(
        kHostKind,
        std::as_bytes(std::span(host)).first(std::min({host.size(), rest.size() - 1, kMaxEntry})));
  }
  return bytes;
}

Result<Address> Address::FromBytes(std::span<const std::byte> bytes) {
  if (bytes.size() != kSize) {
    return Status(StatusCode::kInvalidArgument,
                  absl::StrCat("a holdfast address has ", kSize, " bytes, not ", bytes.size()));
  }
  if (bytes[0] == kFormatOfWireVersion1) {
    return Status(StatusCode::kInvalidArgument,
                  "this is the address of an older holdfast, which speaks wire version 1");
  }
  const auto invalid = [] {
    return Status(StatusCode::kInvalidArgument, "these bytes are not a holdfast address");
  };
  Address address;
  std::memcpy(&address.incarnation, &bytes[kIncarnationAt], sizeof address.incarnation);
  std::copy_n(&bytes[kTokenAt], address.token.size(), address.token.begin());
  for (auto rest = bytes.subspan(kEntriesAt); !rest.empty() && rest[0] != std::byte{};) {
    const auto kind = static_cast<uint8_t>(rest[0] >> kSizeBits);
    const size_t size = static_cast<size_t>(rest[0]) % kMaxEntry + 1;
    if (size >= rest.size()) return invalid();
    const std::span<const std::byte> entry = rest.subspan(1, size);
    if (kind == kHostKind) {
      address.host.assign(reinterpret_cast<const char*>(entry.data()), size);
    } else if (kind == kRankKind) {
      if (size != sizeof(uint32_t)) return invalid();
      std::memcpy(&address.rank.emplace(), entry.data(), size);
    } else if (const auto locator = Locator::From(static_cast<Locator::Kind>(kind), entry);
               locator && IsOfAnInterface(*locator)) {
      address.locators.push_back(*locator);
    } else if (kind != kLaterKind) {
      return invalid();
    }
    rest = rest.subspan(1 + size);
  }
  if (bytes[0] != kAddressFormat || address.locators.empty()) return invalid();
  return address;
}

}  // namespace holdfast
