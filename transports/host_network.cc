#include "transports/host_network.h"

#include <libmnl/libmnl.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/text.h"

namespace holdfast {
namespace {

constexpr size_t kDumpBuffer = 32 << 10;  // The most that the kernel puts in one datagram.
constexpr size_t kMaxRoutes = 4096;       // A host that speaks BGP can have a million.
constexpr int kTriesToDump = 4;           // A change in the middle of one fails it.
constexpr int kMaxNewsTaken = 256;

// The attributes of one message, or of a nested one, by their types.
class Attributes {
 public:
  Attributes(const nlmsghdr& message, size_t header) {
    mnl_attr_parse(&message, static_cast<unsigned>(header), Keep, this);
  }
  explicit Attributes(const nlattr* nest) {
    if (nest != nullptr) mnl_attr_parse_nested(nest, Keep, this);
  }

  const nlattr* operator[](size_t type) const { return by_type_[type]; }
  uint32_t Number(size_t type, uint32_t otherwise = 0) const {
    return by_type_[type] != nullptr ? mnl_attr_get_u32(by_type_[type]) : otherwise;
  }
  std::string Text(size_t type) const {
    return by_type_[type] != nullptr ? mnl_attr_get_str(by_type_[type]) : "";
  }
  // All zeros if it is absent.
  SocketAddress Ip(size_t type, int family) const {
    SocketAddress address;
    address.any.sa_family = static_cast<sa_family_t>(family);
    if (by_type_[type] == nullptr) return address;
    const void* bytes = mnl_attr_get_payload(by_type_[type]);
    address.is_v6() ? std::memcpy(&address.v6.sin6_addr, bytes, sizeof(in6_addr))
                    : std::memcpy(&address.v4.sin_addr, bytes, sizeof(in_addr));
    return address;
  }

 private:
  static int Keep(const nlattr* attribute, void* self) {
    auto& by_type = static_cast<Attributes*>(self)->by_type_;
    if (const uint16_t type = mnl_attr_get_type(attribute); type < by_type.size())
      by_type[type] = attribute;
    return MNL_CB_OK;
  }

  std::array<const nlattr*, 32> by_type_{};
};

Descriptor OpenNetlink(int flags) {
  return Descriptor(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | flags, NETLINK_ROUTE));
}

// Shows `visit` each object of one kind, until it returns false. False, with errno, on failure.
template <typename Header>
bool Dump(uint16_t request, absl::FunctionRef<bool(const Header&, const Attributes&)> visit) {
  const Descriptor netlink = OpenNetlink(0);
  std::vector<std::byte> buffer(kDumpBuffer);
  nlmsghdr* asking = mnl_nlmsg_put_header(buffer.data());
  asking->nlmsg_type = request;
  asking->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
  mnl_nlmsg_put_extra_header(asking, sizeof(Header));
  if (!netlink.valid() || send(netlink.get(), asking, asking->nlmsg_len, 0) < 0) return false;
  const auto on_message = [](const nlmsghdr* message, void* its_visit) {
    const auto& header = *static_cast<const Header*>(mnl_nlmsg_get_payload(message));
    return (*static_cast<decltype(visit)*>(its_visit))(header, Attributes(*message, sizeof header))
               ? MNL_CB_OK
               : MNL_CB_STOP;
  };
  int result = MNL_CB_OK;
  while (result == MNL_CB_OK) {
    const ssize_t size = recv(netlink.get(), buffer.data(), buffer.size(), 0);
    result = size < 0
                 ? MNL_CB_ERROR
                 : mnl_cb_run(buffer.data(), static_cast<size_t>(size), 0, 0, on_message, &visit);
  }
  return result == MNL_CB_STOP;
}

bool IsIp(int family) { return family == AF_INET || family == AF_INET6; }

int ReversePathFilter(const std::string& interface) {
  int mode = 0;
  std::ifstream("/proc/sys/net/ipv4/conf/" + interface + "/rp_filter") >> mode;
  return mode;
}

// The interfaces that a route leaves by.
std::vector<int> WaysOut(const Attributes& route) {
  std::vector<int> indexes{static_cast<int>(route.Number(RTA_OIF))};
  const nlattr* hops = route[RTA_MULTIPATH];
  rtnexthop hop{};
  for (size_t at = 0; hops != nullptr && at + sizeof hop <= mnl_attr_get_payload_len(hops);
       at += std::max<size_t>(RTNH_ALIGN(hop.rtnh_len), sizeof hop)) {
    std::memcpy(&hop, static_cast<const std::byte*>(mnl_attr_get_payload(hops)) + at, sizeof hop);
    indexes.push_back(hop.rtnh_ifindex);
  }
  return indexes;
}

class NetworkSurvey {
 public:
  bool Run() {
    return Dump<ifinfomsg>(RTM_GETLINK, [this](auto&... all) { return OnLink(all...); }) &&
           Dump<ifaddrmsg>(RTM_GETADDR, [this](auto&... all) { return OnAddress(all...); }) &&
           Dump<rtmsg>(RTM_GETROUTE, [this](auto&... all) { return OnRoute(all...); });
  }

  std::vector<InterfaceAddress> Finish() && {
    for (auto& [index, link] : links_) {
      if (std::ranges::count(found_, index, &InterfaceAddress::index) == 0)
        found_.push_back(std::move(link));
    }
    return std::move(found_);
  }

 private:
  bool OnLink(const ifinfomsg& header, const Attributes& attributes) {
    const auto master = static_cast<int>(attributes.Number(IFLA_MASTER));
    const std::string kind = Attributes(attributes[IFLA_LINKINFO]).Text(IFLA_INFO_KIND);
    if (kind != "veth" && kind != "tun" && kind != "dummy") uplinked_.insert(master);
    links_[header.ifi_index] = {.name = attributes.Text(IFLA_IFNAME),
                                .running = (header.ifi_flags & IFF_RUNNING) != 0,
                                .index = header.ifi_index,
                                .kind = kind,
                                .enslaved = master != 0};
    return true;
  }

  bool OnAddress(const ifaddrmsg& header, const Attributes& attributes) {
    const auto link = links_.find(static_cast<int>(header.ifa_index));
    const uint32_t flags = attributes.Number(IFA_FLAGS, header.ifa_flags);
    if (link == links_.end() || !IsIp(header.ifa_family) || (flags & IFA_F_DADFAILED) != 0)
      return true;
    InterfaceAddress& one = found_.emplace_back(link->second);
    // On a point-to-point link the first is the far end, and the prefix is that end's.
    const Locator subnet = attributes.Ip(IFA_ADDRESS, header.ifa_family).ToLocator();
    one.address = attributes.Ip(attributes[IFA_LOCAL] != nullptr ? IFA_LOCAL : IFA_ADDRESS,
                                header.ifa_family);
    one.prefix_bits = InSubnet(one.address.ToLocator(), subnet, header.ifa_prefixlen)
                          ? header.ifa_prefixlen
                          : static_cast<uint8_t>(AddressBits(subnet));
    one.has_uplink = uplinked_.contains(one.index);
    one.tentative = (flags & IFA_F_TENTATIVE) != 0;
    if (one.address.is_v6()) {
      one.fleeting = (flags & (IFA_F_TEMPORARY | IFA_F_DEPRECATED)) != 0;
      if (one.realm() == Realm::kLinkLocal) one.address.v6.sin6_scope_id = header.ifa_index;
    } else if (one.realm() == Realm::kIpv4) {
      one.strict_reverse_path = std::max(filter_of_all_, ReversePathFilter(one.name)) == 1;
    }
    if (attributes[IFA_LABEL] != nullptr) one.name = attributes.Text(IFA_LABEL);
    return true;
  }

  bool OnRoute(const rtmsg& header, const Attributes& attributes) {
    if (!IsIp(header.rtm_family) || header.rtm_type != RTN_UNICAST ||
        (header.rtm_flags & RTM_F_CLONED) != 0)
      return true;
    const Subnet route{attributes.Ip(RTA_DST, header.rtm_family).ToLocator(), header.rtm_dst_len};
    const bool has_gateway = attributes[RTA_GATEWAY] != nullptr || attributes[RTA_VIA] != nullptr ||
                             attributes[RTA_MULTIPATH] != nullptr;
    // Its source is the address that it names; or one of its interface's; or, where that has none,
    // one that is on no link.
    const auto give_to = [&](absl::FunctionRef<bool(const InterfaceAddress&)> is_source) {
      bool any = false;
      for (InterfaceAddress& one : found_) {
        if (one.realm() != RealmOf(route.network) || !is_source(one)) continue;
        any = true;
        if (!has_gateway && route.bits == one.prefix_bits &&
            route.Contains(one.address.ToLocator()))
          continue;
        one.routes.push_back(route);
        one.has_gateway = one.has_gateway || has_gateway;
      }
      return any;
    };
    const Locator named = attributes.Ip(RTA_PREFSRC, header.rtm_family).ToLocator();
    const std::vector<int> ways = WaysOut(attributes);
    if (!give_to([&](const auto& one) { return one.address.ToLocator() == named; }) &&
        !give_to([&](const auto& one) { return std::ranges::count(ways, one.index) > 0; }))
      give_to([](const auto& one) { return one.name == "lo" || one.kind == "dummy"; });
    return ++routes_ < kMaxRoutes;
  }

  std::map<int, InterfaceAddress> links_;
  std::set<int> uplinked_;
  std::vector<InterfaceAddress> found_;
  size_t routes_ = 0;
  int filter_of_all_ = ReversePathFilter("all");
};

}  // namespace

Result<std::vector<InterfaceAddress>> InterfaceAddresses() {
  for (int tries = 1;; ++tries) {
    if (NetworkSurvey survey; survey.Run()) return std::move(survey).Finish();
    if (tries == kTriesToDump) return SystemError("cannot list the network interfaces", errno);
  }
}

NetworkNews::NetworkNews() : socket_(OpenNetlink(SOCK_NONBLOCK)) {
  const sockaddr_nl groups{.nl_family = AF_NETLINK,
                           .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE |
                                        RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE};
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0)
    socket_ = {};
}

// What the news says is not read. It can be lost, with ENOBUFS, so only a new survey is reliable.
bool NetworkNews::Take() {
  int taken = 0;
  while (taken < kMaxNewsTaken && (recv(socket_.get(), nullptr, 0, 0) >= 0 || errno == ENOBUFS))
    ++taken;
  return taken > 0;
}

}  // namespace holdfast
