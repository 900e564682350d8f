#include "cli/captured_frame.h"

#include <netinet/in.h>
#include <pcap/dlt.h>

#include <algorithm>
#include <array>
#include <vector>

namespace holdfast::cli {

namespace {

constexpr uint16_t kVlan = 0x8100;
constexpr uint16_t kOuterVlan = 0x88a8;
constexpr uint16_t kIpv4 = 0x0800;
constexpr uint16_t kIpv6 = 0x86dd;
constexpr size_t kUdpHeader = 8;

struct LinkLayer {
  int type;
  size_t size;
  int protocol_at;  // Negative if it does not name the protocol.
};

constexpr auto kLinkLayers = std::to_array<LinkLayer>({{DLT_EN10MB, 14, 12},
                                                       {DLT_LINUX_SLL, 16, 14},
                                                       {DLT_LINUX_SLL2, 20, 0},
                                                       {DLT_NULL, 4, -1},
                                                       {DLT_RAW, 0, -1},
                                                       {DLT_IPV4, 0, -1},
                                                       {DLT_IPV6, 0, -1}});

const LinkLayer* FindLinkLayer(int type) {
  const auto* found = std::find_if(kLinkLayers.begin(), kLinkLayers.end(),
                                   [&](const LinkLayer& layer) { return layer.type == type; });
  return found == kLinkLayers.end() ? nullptr : found;
}

uint16_t Get16(wire::Reader& reader) { return ntohs(reader.Get<uint16_t>()); }

// False unless IP follows.
bool SkipLinkLayer(const LinkLayer& layer, wire::Reader& reader) {
  wire::Reader header(reader.GetBytes(layer.size));
  if (layer.protocol_at < 0) return true;
  header.GetBytes(layer.protocol_at);
  uint16_t protocol = Get16(header);
  while (protocol == kVlan || protocol == kOuterVlan) {
    Get16(reader);
    protocol = Get16(reader);
  }
  return protocol == kIpv4 || protocol == kIpv6;
}

Locator LocatorOf(wire::Bytes host, wire::Bytes port) {
  std::vector<std::byte> bytes(host.begin(), host.end());
  for (const std::byte byte : port) bytes.push_back(byte);
  return Locator::From(host.size() == sizeof(in_addr) ? Locator::Kind::kIpv4 : Locator::Kind::kIpv6,
                       bytes)
      .value_or(Locator());
}

}  // namespace

bool IsKnownLinkType(int link_type) { return FindLinkLayer(link_type) != nullptr; }

std::optional<CapturedDatagram> UnwrapFrame(int link_type, wire::Bytes frame) {
  wire::Reader reader(frame);
  reader.Require(SkipLinkLayer(*FindLinkLayer(link_type), reader));
  const auto first = reader.Get<uint8_t>();
  const bool v4 = first >> 4 == 4;
  reader.Require(v4 || first >> 4 == 6);
  reader.GetBytes(5);
  if (v4) {
    reader.Require((Get16(reader) & 0x1fff) == 0);  // Later fragments have no UDP header.
    reader.GetBytes(1);
  }
  reader.Require(reader.Get<uint8_t>() == IPPROTO_UDP);
  reader.GetBytes(v4 ? 2 : 1);
  const wire::Bytes source = reader.GetBytes(v4 ? sizeof(in_addr) : sizeof(in6_addr));
  const wire::Bytes destination = reader.GetBytes(source.size());
  if (v4) reader.GetBytes(4 * (first & 0xf) - 20);  // Options.

  CapturedDatagram datagram{LocatorOf(source, reader.GetBytes(2)),
                            LocatorOf(destination, reader.GetBytes(2))};
  const size_t size = Get16(reader);
  reader.GetBytes(2);
  reader.Require(size >= kUdpHeader);
  if (!reader.ok()) return std::nullopt;
  datagram.whole = reader.size() >= size - kUdpHeader;
  datagram.payload = reader.GetBytes(std::min(reader.size(), size - kUdpHeader));
  return datagram;
}

}  // namespace holdfast::cli
