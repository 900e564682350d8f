#include "base/address_text.h"

#include <arpa/inet.h>

#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace holdfast {

std::optional<Subnet> ParseSubnet(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  const bool v6 = absl::StrContains(text, ':');
  const size_t size = v6 ? sizeof(in6_addr) : sizeof(in_addr);
  std::array<std::byte, sizeof(in6_addr) + sizeof(in_port_t)> bytes{};
  size_t bits = 8 * size;
  if (inet_pton(v6 ? AF_INET6 : AF_INET, parts.first.c_str(), bytes.data()) != 1 ||
      (parts.first != text && !absl::SimpleAtoi(parts.second, &bits)) || bits > 8 * size)
    return std::nullopt;
  return Subnet{*Locator::From(v6 ? Locator::Kind::kIpv6 : Locator::Kind::kIpv4,
                               std::span(bytes).first(size + sizeof(in_port_t))),
                static_cast<uint8_t>(bits)};
}

}  // namespace holdfast
