#include "holdfast/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>
#include <utility>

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

using Entry = std::vector<std::byte>;
using Kind = Locator::Kind;

// Of a local locator, an address holds the low bytes of each half.
constexpr size_t kHostBytes = 2;
constexpr size_t kNameBytes = 6;
constexpr size_t kNameAt = sizeof(uint64_t);

// A host's addresses are much alike. So an IP locator is written as the bytes in which it differs
// from the last of its kind, after a bit for each byte that says whether it does.
class Differences {
 public:
  Entry Write(const Locator& locator) {
    const std::span<const std::byte> bytes = locator.bytes();
    const std::span<std::byte> last = Last(locator.kind());
    Entry entry(MaskSize(last));
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (std::exchange(last[i], bytes[i]) == bytes[i]) continue;
      entry[i / 8] |= std::byte{1} << i % 8;
      entry.push_back(bytes[i]);
    }
    return entry;
  }

  std::optional<Locator> Read(Kind kind, std::span<const std::byte> entry) {
    const std::span<std::byte> last = Last(kind);
    size_t next = MaskSize(last);
    for (size_t i = 0; i < last.size() && next <= entry.size(); ++i) {
      if ((entry[i / 8] >> i % 8 & std::byte{1}) != std::byte{} && next++ < entry.size())
        last[i] = entry[next - 1];
    }
    return next == entry.size() ? Locator::From(kind, last) : std::nullopt;
  }

 private:
  static size_t MaskSize(std::span<const std::byte> bytes) { return (bytes.size() + 7) / 8; }
  std::span<std::byte> Last(Kind kind) {
    return kind == Kind::kIpv4 ? std::span<std::byte>(ipv4_) : ipv6_;
  }

  std::array<std::byte, sizeof(in_addr) + kPortSize> ipv4_{};
  std::array<std::byte, sizeof(in6_addr) + kPortSize> ipv6_{};
};

void Append(Entry& entries, uint8_t kind, std::span<const std::byte> entry) {
  entries.push_back(static_cast<std::byte>(size_t{kind} << kSizeBits | (entry.size() - 1)));
  std::ranges::copy(entry, std::back_inserter(entries));
}

Entry EntriesFor(std::span<const Locator> locators) {
  Entry entries;
  Differences differences;
  for (const Locator& locator : locators) {
    const std::span<const std::byte> bytes = locator.bytes();
    if (bytes.empty()) continue;
    Entry entry(bytes.begin(), bytes.end());
    if (locator.kind() == Kind::kLocal) {
      entry.resize(kNameAt + kNameBytes);
      entry.erase(entry.begin() + kHostBytes, entry.begin() + kNameAt);
    } else if (locator.kind() != Kind::kOpaque) {
      entry = differences.Write(locator);
    }
    Append(entries, static_cast<uint8_t>(locator.kind()), entry);
  }
  return entries;
}

std::optional<Locator> ReadLocator(Kind kind, std::span<const std::byte> entry,
                                   Differences& differences) {
  if (kind == Kind::kIpv4 || kind == Kind::kIpv6) return differences.Read(kind, entry);
  if (kind != Kind::kLocal) return Locator::From(kind, entry);
  if (entry.size() != kHostBytes + kNameBytes) return std::nullopt;
  std::array<std::byte, 2 * kNameAt> halves{};
  std::ranges::copy(entry.first(kHostBytes), halves.begin());
  std::ranges::copy(entry.last(kNameBytes), &halves[kNameAt]);
  return Locator::From(kind, halves);
}

// Whether a locator has a first claim to the room. The first of each kind has, so that peers on
// this host, and those with only one family, can make contact. A link-local one is long and seldom
// needed, so it has only if it is the likeliest of all.
bool ComesFirst(std::span<const Locator> locators, size_t place) {
  in6_addr ipv6{};
  if (locators[place].kind() == Kind::kIpv6)
    std::memcpy(&ipv6, locators[place].bytes().data(), sizeof ipv6);
  return std::ranges::none_of(locators.first(place), [&](const Locator& earlier) {
    return earlier.kind() == locators[place].kind() ||
           (IN6_IS_ADDR_LINKLOCAL(&ipv6) && earlier.kind() == Kind::kIpv4);
  });
}

Entry EntriesThatFit(std::span<const Locator> locators, size_t room) {
  std::vector<Locator> chosen(locators.size());
  for (const bool only_firsts : {true, false}) {
    for (size_t i = 0; i < locators.size(); ++i) {
      if (only_firsts && !ComesFirst(locators, i)) continue;
      const Locator before = std::exchange(chosen[i], locators[i]);
      if (EntriesFor(chosen).size() > room) chosen[i] = before;
    }
  }
  return EntriesFor(chosen);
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
  constexpr size_t kRoom = kSize - kEntriesAt;
  Entry entries;
  if (rank) {
    const size_t size = (static_cast<size_t>(std::bit_width(*rank | 1)) + 7) / 8;
    Append(entries, kRankKind, std::as_bytes(std::span(&*rank, 1)).first(size));
  }
  std::ranges::copy(EntriesThatFit(locators, kRoom - entries.size()), std::back_inserter(entries));
  // A name that was cut elsewhere could be another host's.
  for (const std::string& name : {host, host.substr(0, host.find('.'))}) {
    if (name.empty() || name.size() > kMaxEntry || entries.size() + name.size() >= kRoom) continue;
    Append(entries, kHostKind, std::as_bytes(std::span(name)));
    break;
  }
  std::ranges::copy(entries, &bytes[kEntriesAt]);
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
  Differences differences;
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
      if (size > sizeof(uint32_t)) return invalid();
      std::memcpy(&address.rank.emplace(), entry.data(), size);
    } else if (const auto locator = ReadLocator(static_cast<Kind>(kind), entry, differences)) {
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
