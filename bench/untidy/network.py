"""Builds a site: a namespace for each host, and one that is both their switch and their router.

Segment S is a bridge in the switch, with the subnets 172.20.S.0/24 and fd20:0:0:S::/64. The
launcher has 10.250.0.0/24, on interfaces named `launch`, which no rule but the ban on UDP touches.
Only veth and bridge links are used: a bridge without ports stands in for a dummy.
"""

import dataclasses

from .namespaces import Namespace
from .site import Decoy, Guard, Site

SHARED_SEGMENT = 10  # and the next, for a second rail
OWN_SEGMENT = 20  # plus the host's index
LATE_SEGMENT = 30
GATEWAYS = (254, 253)  # the router's numbers on every segment
# These hold every segment, and are narrower than the subnets of a covering decoy.
SITE_PREFIXES = {4: "172.20.0.0/17", 6: "fd20::/56"}
DATA_INTERFACES = '!= { "lo", "launch" }'
NO_DUPLICATE_DETECTION = {"ipv6/conf/all/accept_dad": 0, "ipv6/conf/default/accept_dad": 0}


def launch_address(host: int) -> str:
    return f"10.250.0.{host + 1}"


def address(family: int, segment: int, number: int) -> str:
    return f"172.20.{segment}.{number}" if family == 4 else f"fd20:0:0:{segment}::{number}"


def link_local_address(segment: int, number: int) -> str:
    return f"fe80::{segment}:{number}"


def _assign(prefix: str, device: str) -> str:
    return f"address replace {prefix} dev {device}" + (" nodad" if ":" in prefix else "")


@dataclasses.dataclass
class Link:
    """A host's interface to a segment, as it now is."""
    host: int
    index: int
    segment: int
    mtu: int
    number: int  # the last part of its addresses
    holder: str = ""  # the interface that has its routable addresses, if that is another

    @property
    def name(self) -> str:
        return f"eth{self.index}"

    @property
    def port(self) -> str:
        return f"h{self.host}-{self.name}"


class Network:
    """A site that has been built, and the steps of building it that changes take again."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.switch = Namespace("switch")
        self.hosts = [Namespace(f"host{index}") for index in range(len(site.hosts))]
        self.links = [self._first_links(host) for host in range(len(site.hosts))]
        self.gateways = [GATEWAYS[0]] * len(site.hosts)
        self._build_switch()
        containers = Namespace("containers")  # holds the far end of each decoy's veth
        containers.sysctl({"ipv6/conf/default/disable_ipv6": 1})
        for host in range(len(site.hosts)):
            self._build_host(host)
            containers.ip(f"link set h{host}-veth{number} up"
                          for number, decoy in enumerate(site.decoys_of(host)) if decoy.kind != "empty-bridge")
        if site.guard:
            self._build_guard(site.guard)

    def add_segment(self, segment: int) -> None:
        bridge = f"segment{segment}"
        commands = [f"link add {bridge} address 02:ff:00:00:00:{segment} up type bridge mcast_snooping 0"]
        for number in GATEWAYS:
            if self.site.has_family(4):
                commands.append(_assign(f"{address(4, segment, number)}/24", bridge))
            if self.site.has_family(6):
                commands.append(_assign(f"{address(6, segment, number)}/64", bridge))
                commands.append(_assign(f"{link_local_address(segment, number)}/64", bridge))
        self.switch.ip(commands)

    def plug(self, link: Link) -> None:
        # Without gso_max_segs, 64 KiB would cross as one packet, whatever the MTUs.
        both_ends = f"mtu {link.mtu} gso_max_segs 1"
        self.switch.ip([f"link add {link.port} {both_ends} type veth peer name {link.name} {both_ends} "
                        f"address 02:00:00:00:0{link.host}:0{link.index} netns host{link.host}",
                        f"link set {link.port} master segment{link.segment} up"])
        if link.mtu >= 1280:  # Below that, the interface has no IPv6 to configure.
            self.hosts[link.host].ip([f"link set {link.name} addrgenmode none"])
        self.bring_up(link)

    def bring_up(self, link: Link) -> None:
        """Also gives the link whichever of its addresses and routes it lacks, as ifup would."""
        host = self.site.hosts[link.host]
        commands = [f"link set {link.name} up"]
        commands += [_assign(prefix, link.holder or link.name) for prefix in self.prefixes(link)]
        if host.families and host.link_local and link.mtu >= 1280:
            commands.append(_assign(f"{self._next_hop_to(link)}/64", link.name))
        self.hosts[link.host].ip(commands + [f"route replace {route}" for route in self.routes(link)])

    def prefixes(self, link: Link) -> list[str]:
        """The addresses at which peers can reach the link, each with its length."""
        lengths = {4: 32, 6: 128} if link.holder else {4: 24, 6: 64}
        return ([f"{address(family, link.segment, link.number)}/{lengths[family]}"
                 for family in self.site.hosts[link.host].families]
                or [f"{link_local_address(link.segment, link.number)}/64"])

    def routes(self, link: Link) -> list[str]:
        site, gateway = self.site, self.gateways[link.host]
        routes = []
        for family in site.hosts[link.host].families if link.index == 0 else ():
            via = address(4, link.segment, gateway) if family == 4 else link_local_address(link.segment, gateway)
            way = f"via {via} dev {link.name}"
            if link.holder:
                way += f" src {address(family, link.segment, link.number)}" + (" onlink" if family == 4 else "")
            if site.default_route:
                routes.append(f"default {way}")
            if site.is_routed() and (site.is_covered() or not site.default_route):
                routes.append(f"{SITE_PREFIXES[family]} {way}")
        return routes

    def new_link(self, host: int, index: int, segment: int, holder: str = "") -> Link:
        return Link(host, index, segment, self.site.hosts[host].mtu, 10 * index + host + 1, holder)

    def guard_namespace(self, guard: Guard) -> Namespace:
        return self.switch if guard.kind == "nat" else self.hosts[guard.host]

    @staticmethod
    def _next_hop_to(link: Link) -> str:
        """A link-local address that stays when the link is renumbered."""
        return f"fe80::{link.host + 1}:0:{link.index + 1}"

    def _first_links(self, host: int) -> list[Link]:
        if self.site.stands_apart(host):
            return [self.new_link(host, 0, OWN_SEGMENT + host, self.site.hosts[host].address_on)]
        links = [self.new_link(host, 0, SHARED_SEGMENT)]
        if self.site.has_two_links(host):
            links.append(self.new_link(host, 1, SHARED_SEGMENT + (self.site.layout == "two-rails")))
        return links

    def _build_switch(self) -> None:
        self.switch.sysctl({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1, **NO_DUPLICATE_DETECTION,
                            "ipv4/conf/all/rp_filter": 0, "ipv4/conf/default/rp_filter": 0})
        self.switch.sysctl({"bridge/bridge-nf-call-iptables": 0, "bridge/bridge-nf-call-ip6tables": 0}, optional=True)
        self.switch.ip(["link set lo up", "link add launch up type bridge"])
        for segment in sorted({link.segment for links in self.links for link in links}):
            self.add_segment(segment)

    def _build_host(self, index: int) -> None:
        host, namespace, first = self.site.hosts[index], self.hosts[index], self.links[index][0]
        namespace.sysctl({"ipv4/conf/all/rp_filter": self.site.rp_filter, "ipv4/conf/default/rp_filter": 0,
                          "ipv6/conf/default/disable_ipv6": int(not host.link_local), **NO_DUPLICATE_DETECTION,
                          "ipv6/conf/default/accept_ra": 0})
        commands = ["link set lo up"]
        for number, decoy in enumerate(self.site.decoys_of(index)):
            commands += _decoy_commands(decoy, number, index, host.link_local)
        commands += [f"link add launch type veth peer name h{index}-launch netns switch",
                     "link set launch addrgenmode none", "link set launch up",
                     _assign(f"{launch_address(index)}/24", "launch")]
        if host.address_on == "dummy0":
            commands.append(f"link add dummy0 address 02:dd:00:00:00:0{index} up type bridge")
        namespace.ip(commands)
        self.switch.ip([f"link set h{index}-launch master launch up"])
        for link in self.links[index]:
            self.plug(link)
        if first.holder and 6 in host.families:  # IPv4 needs no such route: ARP answers for any local address.
            self.switch.ip([f"route add {address(6, first.segment, 0)}/64 via {self._next_hop_to(first)} "
                            f"dev segment{first.segment} metric 1"])
        rules = ['iifname "launch" meta l4proto udp drop']
        if host.kill_switch:
            rules += ['iifname "lo" ip daddr != 127.0.0.0/8 drop', 'iifname "lo" ip6 daddr != ::1 drop']
        namespace.nft(table("host", {"input": rules}))

    def _build_guard(self, guard: Guard) -> None:
        replies = "ct state established,related accept"
        if guard.kind == "nat":
            inside = f'"segment{OWN_SEGMENT + guard.host}"'
            chains = {"forward": [replies, f"oifname {inside} drop"],
                      "postrouting": [f"iifname {inside} masquerade fully-random"]}
        else:
            chains = {"input": [replies, f"iifname {DATA_INTERFACES} meta l4proto {{ tcp, udp }} drop"]}
        namespace = self.guard_namespace(guard)
        namespace.nft(table("guard", chains))
        namespace.sysctl({"netfilter/nf_conntrack_udp_timeout": guard.udp_seconds,
                          "netfilter/nf_conntrack_udp_timeout_stream": guard.udp_seconds})


def table(name: str, rules_by_hook: dict[str, list[str]]) -> str:
    """An nftables table for both families. Its postrouting chain, if it has one, does NAT."""
    lines = [f"table inet {name} {{"]
    for hook, rules in rules_by_hook.items():
        kind, priority = ("nat", 100) if hook == "postrouting" else ("filter", 0)
        lines += [f"chain {hook} {{", f"type {kind} hook {hook} priority {priority}", *rules, "}"]
    return "\n".join(lines + ["}"])


def _decoy_commands(decoy: Decoy, number: int, host: int, ipv6_on: bool) -> list[str]:
    name, veth = f"decoy{number}", f"veth{number}"
    mac = f"00:00:{host:02x}:{number:02x}"
    container = f"type veth peer name h{host}-{veth} netns containers"
    commands = [f"link add {name} address 02:42:{mac} up {container if decoy.kind == 'veth' else 'type bridge'}"]
    if decoy.kind == "bridge":
        commands.append(f"link add {veth} address 02:43:{mac} master {name} up {container}")
    last = 1 if decoy.same_address else host + 2
    if decoy.covers:
        ipv4, ipv6 = f"172.20.255.{last}/16", f"fd20:0:0:ffff::{last}/48"
    else:
        ipv4 = f"172.{21 + number}.0.{last}/16" if number <= 10 else f"192.168.{16 * (number - 10)}.{last}/20"
        ipv6 = f"fd42:{number}::{last}/64"
    return commands + [_assign(prefix, name) for prefix in ([ipv4, ipv6] if decoy.ipv6 and ipv6_on else [ipv4])]
