#include "transports/ip.h"

#include <arpa/inet.h>
#include <linux/sock_diag.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/subnet.h"
#include "base/text.h"
#include "process/descriptor.h"

namespace holdfast {
namespace {

constexpr size_t kPortSize = sizeof(in_port_t);

Status BadAddress(std::string_view text, const std::string& why) {
  return Invalid(absl::StrCat("bad address ", Quoted(text), ": ", why));
}

}  // namespace

Result<SocketAddress> SocketAddress::Resolve(std::string_view text) {
  const std::string trimmed(absl::StripAsciiWhitespace({text.data(), text.size()}));
  const size_t colon = trimmed.rfind(':');
  if (colon == std::string::npos || colon == 0 || trimmed.ends_with(']')) {
    return BadAddress(text, "expected HOST:PORT, such as 10.0.0.1:7000 or [::1]:7000");
  }
  std::string host = trimmed.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string::npos) {
    return BadAddress(text, "an IPv6 address goes in brackets, as in [::1]:7000");
  }
  uint32_t port = 0;
  if (!absl::SimpleAtoi(trimmed.substr(colon + 1), &port) || port > UINT16_MAX) {
    return BadAddress(text, "the port must be a number up to 65535");
  }

  const addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    return BadAddress(text, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  const addrinfo* entry = found;
  while (entry->ai_family != AF_INET && entry->ai_next != nullptr) entry = entry->ai_next;
  return From(*(entry->ai_family == AF_INET ? entry : found)->ai_addr)
      .WithPort(static_cast<uint16_t>(port));
}

SocketAddress SocketAddress::From(const Locator& locator) {
  SocketAddress address;
  const std::span<const std::byte> bytes = locator.bytes();
  if (locator.kind() == Locator::Kind::kIpv6) {
    address.any.sa_family = AF_INET6;
    std::memcpy(&address.v6.sin6_addr, bytes.data(), sizeof(in6_addr));
  } else {
    address.any.sa_family = AF_INET;
    std::memcpy(&address.v4.sin_addr, bytes.data(), sizeof(in_addr));
  }
  std::memcpy(&address.v4.sin_port, bytes.last(kPortSize).data(), kPortSize);
  return address;
}

SocketAddress SocketAddress::From(const sockaddr& address) {
  SocketAddress copy;
  copy.any.sa_family = address.sa_family;
  std::memcpy(&copy.v6, &address, copy.size());
  return copy;
}

SocketAddress SocketAddress::WithPort(uint16_t port) const {
  SocketAddress copy = *this;
  copy.v4.sin_port = htons(port);
  return copy;
}

bool SocketAddress::is_wildcard() const {
  return is_v6() ? IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr) : v4.sin_addr.s_addr == INADDR_ANY;
}

Locator SocketAddress::ToLocator() const {
  std::array<std::byte, sizeof(in6_addr) + kPortSize> bytes{};
  const size_t host_size = is_v6() ? sizeof(in6_addr) : sizeof(in_addr);
  if (is_v6()) {
    std::memcpy(bytes.data(), &v6.sin6_addr, sizeof(in6_addr));
  } else {
    std::memcpy(bytes.data(), &v4.sin_addr, sizeof(in_addr));
  }
  std::memcpy(&bytes[host_size], &v4.sin_port, kPortSize);
  return *Locator::From(is_v6() ? Locator::Kind::kIpv6 : Locator::Kind::kIpv4,
                        std::span(bytes).first(host_size + kPortSize));
}

std::string SocketAddress::ToString() const {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(&any, size(), host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return is_v6() ? absl::StrCat("[", host.data(), "]:", port())
                 : absl::StrCat(host.data(), ":", port());
}

size_t UsableReceiveBuffer(int socket) {
  int nominal = 0;
  socklen_t size = sizeof nominal;
  getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &nominal, &size);
  return static_cast<size_t>(nominal) / 2;  // The kernel's bookkeeping can take as much again.
}

std::string SubnetText(const Locator& locator, uint8_t bits) {
  const bool v6 = locator.kind() == Locator::Kind::kIpv6;
  if (bits == 0 || (!v6 && locator.kind() != Locator::Kind::kIpv4)) return "";
  std::array<std::byte, sizeof(in6_addr)> network{};
  for (size_t bit = 0; bit < std::min<size_t>(bits, AddressBits(locator)); ++bit)
    network[bit / 8] |= locator.bytes()[bit / 8] & (std::byte{0x80} >> (bit % 8));
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(v6 ? AF_INET6 : AF_INET, network.data(), text.data(), text.size());
  return absl::StrCat(text.data(), "/", int{bits});
}

uint64_t SocketOverflows(int socket) {
  std::array<uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t size = sizeof figures;
  getsockopt(socket, SOL_SOCKET, SO_MEMINFO, figures.data(), &size);
  return figures[SK_MEMINFO_DROPS];
}

Result<SocketAddress> SourceToward(const SocketAddress& remote) {
  const Descriptor probe(socket(remote.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  SocketAddress source;
  socklen_t size = sizeof source;
  if (!probe.valid() || connect(probe.get(), &remote.any, remote.size()) != 0 ||
      getsockname(probe.get(), &source.any, &size) != 0) {
    const int error = errno;
    return SystemError("cannot reach " + remote.ToString(), error);
  }
  return source.WithPort(0);
}

}  // namespace holdfast
