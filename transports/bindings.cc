#include "transports/bindings.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <iterator>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "transports/interfaces.h"

namespace holdfast {
namespace {

using Addresses = std::vector<InterfaceAddress>;

// Places are kept free for links that appear later.
constexpr size_t kMaxUnlikely = 6;
constexpr size_t kMaxWithUnlikely = 10;
constexpr size_t kMaxLinkLocal = 4;
// More interfaces than this with only a link-local address are taken for those of containers.
constexpr size_t kMaxBareLinks = 2;

// How likely an address is to reach other hosts. Only the first few fit in a published address.
enum class Standing : uint8_t {
  kRouted,
  kOrdinary,
  kBareLink,
  kPrivate,
  kDoubtful,
  kLinkLocal,
  kLoopback,
  kDown
};
constexpr std::array kReasons{"routes to other networks leave from it",
                              "it is on a link",
                              "link-local, on a link that has no other address",
                              "it seems to lead only to containers or virtual machines",
                              "it is temporary, self-assigned or on no link, and has no route",
                              "link-local, for peers that share no other network",
                              "loopback, for peers on this host",
                              "its link is down, and may come up"};

bool Within(const InterfaceAddress& one, std::array<uint8_t, 6> ipv4, size_t bits) {
  return InSubnet(one.address.ToLocator(),
                  *Locator::From(Locator::Kind::kIpv4, std::as_bytes(std::span(ipv4))), bits);
}

// Container engines take the first address of a wide private subnet, and the same on every host.
bool LooksPrivate(const InterfaceAddress& one) {
  if (one.kind == "bridge") return !one.has_uplink;
  constexpr size_t kWide = 20;
  return one.kind == "veth" && one.prefix_bits <= kWide &&
         (Within(one, {172, 16}, 12) || Within(one, {192, 168}, 16)) &&
         one.address.ToLocator().bytes()[3] == std::byte{1};
}

Standing StandingOf(const InterfaceAddress& one) {
  if (one.realm() == Realm::kLoopback) return Standing::kLoopback;
  if (!one.running || !one.has_address()) return Standing::kDown;
  if (one.realm() == Realm::kLinkLocal)
    return one.bare ? Standing::kBareLink : Standing::kLinkLocal;
  if (one.fleeting || Within(one, {169, 254}, 16)) return Standing::kDoubtful;
  if (one.has_gateway) return Standing::kRouted;
  if (one.kind == "dummy" || one.name == "lo") return Standing::kDoubtful;
  return LooksPrivate(one) ? Standing::kPrivate : Standing::kOrdinary;
}

void MarkBareLinks(Addresses& all) {
  std::set<std::string> addressed;
  for (const InterfaceAddress& one : all) {
    if (one.realm() < Realm::kLinkLocal) addressed.insert(one.name);
  }
  const auto is_bare = [&](const InterfaceAddress& one) {
    return one.realm() == Realm::kLinkLocal && one.running && !one.enslaved &&
           one.kind != "dummy" && !LooksPrivate(one) && !addressed.contains(one.name);
  };
  const auto count = static_cast<size_t>(std::ranges::count_if(all, is_bare));
  for (InterfaceAddress& one : all)
    one.bare = is_bare(one) && (count <= kMaxBareLinks || one.kind != "veth");
}

// Of those that look private, one on a narrower subnet is the likelier to be real after all.
void SortByStanding(Addresses& all) {
  MarkBareLinks(all);
  std::ranges::stable_sort(all, {}, [](const InterfaceAddress& one) {
    const Standing standing = StandingOf(one);
    return std::tuple(standing, one.address.is_v6(),
                      standing == Standing::kPrivate ? -one.prefix_bits : 0);
  });
}

// A label such as eth0:1 names an address of eth0.
std::string DeviceOf(const InterfaceAddress& one) { return one.name.substr(0, one.name.find(':')); }

// A link-local address means something else on each link.
bool ShareAnAddress(const InterfaceAddress& one, const InterfaceAddress& other) {
  return one.realm() != Realm::kLinkLocal && other.realm() == one.realm() &&
         SameHostAddress(one.address.ToLocator(), other.address.ToLocator());
}

class Planner {
 public:
  Planner(const EndpointOptions& options, const Addresses& all, Addresses selected, bool shared)
      : options_(options), all_(all), selected_(std::move(selected)), shared_(shared) {
    std::erase_if(selected_, std::not_fn(&InterfaceAddress::has_address));
  }

  BindingPlan Run(uint16_t port) {
    std::vector<Binding> wanted;
    for (const InterfaceAddress& one : selected_) {
      const char* objection = Objection(one, port);
      objection != nullptr ? Omit(one, objection) : wanted.push_back(BindingFor(one, port));
    }
    std::stable_partition(wanted.begin(), wanted.end(), std::mem_fn(&Binding::likely));
    size_t link_local = 0;
    size_t unlikely = 0;
    for (Binding& one : wanted) {
      if (Binding* same = PlannedAt(one)) {
        std::ranges::copy(one.routes, std::back_inserter(same->routes));
        Omit(one, "another interface has the same address, and serves both");
      } else if (plan_.bindings.size() + (shared_ ? 1 : 0) == Address::kMaxLocators ||
                 (one.realm() == Realm::kLinkLocal && ++link_local > kMaxLinkLocal) ||
                 (!one.likely &&
                  (++unlikely > kMaxUnlikely || plan_.bindings.size() >= kMaxWithUnlikely))) {
        Omit(one, "there are enough that are likelier");
      } else {
        plan_.bindings.push_back(std::move(one));
      }
    }
    std::stable_partition(plan_.bindings.begin(), plan_.bindings.end(),
                          std::not_fn(&Binding::standby));
    for (const InterfaceAddress& one : all_) {
      if (one.has_address() && std::ranges::none_of(selected_, [&](const InterfaceAddress& other) {
            return other.name == one.name && other.address.ToLocator() == one.address.ToLocator();
          }))
        Omit(one, "the list of interfaces does not select it");
    }
    return std::move(plan_);
  }

 private:
  void Omit(const InterfaceAddress& one, const char* reason) {
    plan_.omitted.push_back({one, reason});
  }
  Binding* PlannedAt(const Binding& one) {
    const auto found = std::ranges::find_if(
        plan_.bindings, [&](const Binding& other) { return ShareAnAddress(one, other); });
    return found != plan_.bindings.end() ? &*found : nullptr;
  }
  bool by_default() const {
    return options_.interfaces.empty() || options_.interfaces.starts_with('^');
  }
  bool AnySelected(Standing or_better) const {
    return std::ranges::any_of(selected_,
                               [&](const auto& one) { return StandingOf(one) <= or_better; });
  }
  // Whether its interface has another address selected: of this standing or better; of this realm.
  bool HasSibling(const InterfaceAddress& one, Standing or_better) const {
    return std::ranges::any_of(selected_, [&](const InterfaceAddress& other) {
      return other.name == one.name && other.realm() != Realm::kLinkLocal &&
             StandingOf(other) <= or_better;
    });
  }
  bool HasIpv4Sibling(const InterfaceAddress& one) const {
    return one.address.is_v6() && std::ranges::any_of(selected_, [&](const auto& other) {
             return other.name == one.name && !other.address.is_v6() &&
                    (other.realm() == Realm::kLoopback) == (one.realm() == Realm::kLoopback);
           });
  }

  bool IsStandby(const InterfaceAddress& one) const {
    if (one.realm() == Realm::kLoopback) return by_default() && AnySelected(Standing::kDoubtful);
    if (one.realm() != Realm::kLinkLocal) return HasIpv4Sibling(one);
    return AnySelected(one.bare ? Standing::kOrdinary : Standing::kDoubtful) ||
           HasSibling(one, Standing::kDown);
  }

  const char* Objection(const InterfaceAddress& one, uint16_t port) const {
    if (one.realm() == Realm::kLoopback) {
      if (HasIpv4Sibling(one)) return "loopback has IPv4";
      if (IsStandby(one) && shared_) return "shared memory reaches this host";
    }
    if (one.realm() == Realm::kLinkLocal) {
      if (one.enslaved || !one.running || one.kind == "dummy" ||
          (HasSibling(one, Standing::kDown) && !HasSibling(one, Standing::kOrdinary)))
        return "link-local, on an interface that is unlikely to lead to other hosts";
      if (IsStandby(one) && options_.transport != TransportKind::kUdp)
        return "link-local, and libfabric is given other addresses";
    }
    if (one.fleeting && std::ranges::any_of(selected_, [&](const InterfaceAddress& other) {
          return other.name == one.name && other.realm() == one.realm() && !other.fleeting;
        }))
      return "it is temporary, and its interface has one that is not";
    // Anyone can dial a port that is named, so it is opened no wider than was asked.
    return port != 0 && IsStandby(one) ? "a named port is opened in one family" : nullptr;
  }

  Binding BindingFor(const InterfaceAddress& one, uint16_t port) const {
    const Standing standing = StandingOf(one);
    Binding binding{one, options_.ports};
    binding.address = one.address.WithPort(port);
    binding.discovered = true;
    binding.standby = IsStandby(one);
    binding.likely =
        standing <= Standing::kBareLink || standing == Standing::kLoopback ||
        (one.realm() == Realm::kLinkLocal ? HasSibling(one, Standing::kOrdinary) : !by_default());
    binding.reason = kReasons[static_cast<size_t>(standing)];
    const auto twin = std::ranges::find_if(all_, [&](const InterfaceAddress& other) {
      return one.realm() < Realm::kOpaque && other.realm() == one.realm() &&
             DeviceOf(other) != DeviceOf(one) && other.prefix_bits == one.prefix_bits &&
             one.prefix_bits < AddressBits(one.address.ToLocator()) &&
             InSubnet(one.address.ToLocator(), other.address.ToLocator(), one.prefix_bits);
    });
    // In a routed mesh one address is on several links, and only the routes know which to take.
    binding.pinned = twin != all_.end() && std::ranges::none_of(all_, [&](const auto& other) {
                       return DeviceOf(other) != DeviceOf(one) && ShareAnAddress(one, other);
                     });
    if (binding.pinned && one.strict_reverse_path) {
      binding.advice = absl::StrCat(
          absl::CHexEscape(one.name), " and ", absl::CHexEscape(twin->name),
          " are on one subnet, and strict rp_filter drops the IPv4 that arrives by the second, so "
          "only IPv6 can fail over between them. As root: sysctl -w net.ipv4.conf.all.rp_filter=2 "
          "net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2");
    }
    return binding;
  }

  const EndpointOptions& options_;
  const Addresses& all_;
  Addresses selected_;
  bool shared_;
  BindingPlan plan_;
};

}  // namespace

Result<BindingPlan> PlanBindings(const EndpointOptions& options, Addresses all, bool shared) {
  const PortRange ports = options.ports;
  if (ports.low > ports.high || (ports.low == 0 && ports.high != 0))
    return Invalid("a port range must run upwards from at least 1");
  uint16_t port = 0;
  if (!options.bind.empty()) {
    const Result<SocketAddress> named = SocketAddress::Resolve(options.bind);
    if (!named.ok()) return named.status();
    port = named->port();
    if (!named->is_wildcard() || options.interfaces.empty()) {
      Binding binding{{}, ports};
      for (const InterfaceAddress& one : all) {
        if (one.has_address() && one.address.ToLocator() == named->WithPort(0).ToLocator())
          binding = {one, ports};
      }
      binding.address = *named;
      binding.reason = "it was asked for";
      return BindingPlan{.bindings = {binding}, .fixed = true};
    }
  }
  SortByStanding(all);
  Result<Addresses> selected = SelectInterfaces(options.interfaces, all);
  if (!selected.ok()) return selected.status();
  BindingPlan plan = Planner(options, all, *std::move(selected), shared).Run(port);
  if (plan.bindings.empty() && !shared)
    return Status(StatusCode::kSystem, "no network interface that may be used has an address");
  return plan;
}

Result<SocketAddress> Bind(int socket, const Binding& binding) {
  if (const int on = 1; binding.discovered) setsockopt(socket, SOL_IP, IP_FREEBIND, &on, sizeof on);
  SocketAddress bound;
  const auto bind_to = [&](int port) {
    bound = binding.address.WithPort(static_cast<uint16_t>(port));
    socklen_t size = bound.size();
    return bind(socket, &bound.any, size) == 0 && getsockname(socket, &bound.any, &size) == 0;
  };
  const PortRange ports = binding.ports;
  const bool any_port = binding.address.port() == 0;
  if (any_port && binding.preferred_port != 0 && bind_to(binding.preferred_port)) return bound;
  const bool ranged = any_port && ports.low != 0;
  const int count = ranged ? ports.high - ports.low + 1 : 1;
  int error = EADDRINUSE;
  // Processes that start together then seldom try the same ports.
  for (int step = 0; step < count && error == EADDRINUSE; ++step) {
    if (bind_to(ranged ? ports.low + (getpid() + step) % count : binding.address.port()))
      return bound;
    error = errno;
  }
  return SystemError(
      absl::StrCat(
          "cannot listen on ", binding.address.ToString(),
          ranged ? absl::StrCat(" at any port of the range ", ports.low, "-", ports.high) : ""),
      error);
}

Locator Advertised(const SocketAddress& bound) {
  if (!bound.is_wildcard()) return bound.ToLocator();
  if (Result<Addresses> all = InterfaceAddresses(); all.ok()) {
    SortByStanding(*all);
    for (const InterfaceAddress& one : *all) {
      if (one.address.any.sa_family == bound.any.sa_family && one.realm() != Realm::kLinkLocal)
        return one.address.WithPort(bound.port()).ToLocator();
    }
  }
  return bound.ToLocator();
}

}  // namespace holdfast
