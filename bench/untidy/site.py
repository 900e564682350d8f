"""The description of a site: plain values, with no knowledge of how they are built."""

import dataclasses
from typing import Literal

Layout = Literal["flat", "routed", "two-rails", "one-subnet"]
DecoyKind = Literal["bridge", "empty-bridge", "veth"]
ChangeKind = Literal["tentative", "reject", "drop", "cut", "down", "remake", "renumber", "reroute",
                     "mtu", "new-link", "flush"]
Direction = Literal["in", "out", "both"]
# Where the job waits for a change: before MPI_Init, before its first message, in the ring
# exchange, and before its last messages.
Moment = Literal["start", "first", "middle", "end"]
MOMENTS: tuple[Moment, ...] = ("start", "first", "middle", "end")

LAYOUTS: dict[Layout, str] = {
    "flat": "one subnet",
    "routed": "a subnet for each host, and a router",
    "two-rails": "two interfaces on each host, on two subnets",
    "one-subnet": "two interfaces on each host, both on one subnet",
}
CHANGES: dict[ChangeKind, str] = {
    "tentative": "its IPv6 address is tentative for {seconds} s",
    "reject": "it rejects TCP and UDP ({direction}) with {icmp} for {seconds} s",
    "drop": "it drops TCP and UDP ({direction}) for {seconds} s",
    "cut": "the switch forwards nothing for it for {seconds} s, with the carrier up",
    "down": "its links are down for {seconds} s",
    "remake": "its interfaces are deleted, and made again after {seconds} s",
    "renumber": "its addresses are replaced",
    "reroute": "its routes go, and return through another gateway after {seconds} s",
    "mtu": "its MTU becomes {mtu}",
    "new-link": "every host gains a link, and this one's old links go after {seconds} s",
    "flush": "its firewall or NAT forgets every flow",
}


@dataclasses.dataclass(frozen=True)
class Host:
    ranks: int = 1
    families: tuple[int, ...] = (4,)  # IP versions in which it has a routable address
    link_local: bool = False  # whether IPv6 is on at all
    mtu: int = 1500
    address_on: str = ""  # "lo" or "dummy0" holds its only address, a /32 or /128
    kill_switch: bool = False  # a VPN drops what it sends to its own outside addresses

    def family_name(self) -> str:
        return "+".join(f"v{family}" for family in self.families) or "link-local"


@dataclasses.dataclass(frozen=True)
class Decoy:
    """An interface that leads to no other host."""
    kind: DecoyKind
    ipv6: bool = False
    covers: bool = False  # its subnet holds all of the site's real ones
    same_address: bool = True  # if not, only the subnet is the same on every host


@dataclasses.dataclass(frozen=True)
class Guard:
    """What stands before one host, and admits only replies to that host's own traffic."""
    kind: Literal["firewall", "nat"]
    host: int
    udp_seconds: int  # how long it remembers a silent UDP flow


@dataclasses.dataclass(frozen=True)
class Change:
    kind: ChangeKind
    moment: Moment
    host: int
    seconds: int = 0
    eth0_only: bool = False  # it spares the host's second interface
    direction: Direction = "both"
    icmp: str = ""
    mtu: int = 0

    def summary(self) -> str:
        details = [f"h{self.host}", "eth0" if self.eth0_only else "",
                   self.direction if self.direction != "both" else "",
                   str(self.mtu or ""), f"{self.seconds}s" if self.seconds else ""]
        return f"{self.kind}@{self.moment}({','.join(filter(None, details))})"


@dataclasses.dataclass(frozen=True)
class Site:
    """The defaults describe a tidy site."""
    hosts: tuple[Host, ...] = (Host(), Host())
    layout: Layout = "flat"
    rp_filter: int = 0
    default_route: bool = False
    decoys: tuple[Decoy, ...] = ()
    decoy_host: int | None = None  # the only host that has the decoys, if not all do
    guard: Guard | None = None
    changes: tuple[Change, ...] = ()  # in order, and at most one at each moment
    idle_seconds: float = 0
    launcher_hidden: bool = True  # holdfast is told to leave out the launcher's network

    def stands_apart(self, host: int) -> bool:
        """Whether the host has a subnet to itself, and so reaches the others through the router."""
        behind_nat = self.guard is not None and (self.guard.kind, self.guard.host) == ("nat", host)
        return self.layout == "routed" or behind_nat or bool(self.hosts[host].address_on)

    def is_routed(self) -> bool:
        return any(self.stands_apart(host) for host in range(len(self.hosts)))

    def is_covered(self) -> bool:
        return any(decoy.covers for decoy in self.decoys)

    def decoys_of(self, host: int) -> tuple[Decoy, ...]:
        return self.decoys if self.decoy_host in (None, host) else ()

    def has_two_links(self, host: int) -> bool:
        return self.layout in ("two-rails", "one-subnet") and not self.stands_apart(host)

    def has_family(self, family: int) -> bool:
        return any(family in host.families for host in self.hosts)

    def ranks_of(self, host: int) -> range:
        first = sum(earlier.ranks for earlier in self.hosts[:host])
        return range(first, first + self.hosts[host].ranks)

    def rank_count(self) -> int:
        return sum(host.ranks for host in self.hosts)

    def summary(self) -> str:
        families = [host.family_name() for host in self.hosts]
        words = ["+".join(str(host.ranks) for host in self.hosts), self.layout,
                 families[0] if len(set(families)) == 1 else "/".join(families)]
        if self.rp_filter:
            words.append(f"rp_filter={self.rp_filter}")
        if any(host.mtu != 1500 for host in self.hosts):
            words.append("mtu=" + "/".join(str(host.mtu) for host in self.hosts))
        if self.decoys:
            words.append(f"decoys={len(self.decoys)}" + ("" if self.decoy_host is None else f"(h{self.decoy_host})"))
        if self.is_covered():
            words.append("covering")
        for index, host in enumerate(self.hosts):
            if host.address_on:
                words.append(f"address-on-{host.address_on}(h{index})")
            if host.kill_switch:
                words.append(f"kill-switch(h{index})")
        if self.guard:
            words.append(f"{self.guard.kind}(h{self.guard.host},{self.guard.udp_seconds}s)")
        if self.idle_seconds:
            words.append("idle")
        if not self.launcher_hidden:
            words.append("iface-unset")
        return " ".join(words + [change.summary() for change in self.changes])

    def description(self) -> str:
        lines = [f"network: {LAYOUTS[self.layout]}; rp_filter {self.rp_filter}; "
                 f"{'a' if self.default_route else 'no'} default route"]
        for index, host in enumerate(self.hosts):
            facts = [f"ranks {list(self.ranks_of(index))}", host.family_name(), f"MTU {host.mtu}"]
            if not host.link_local:
                facts.append("IPv6 is off")
            if host.address_on:
                facts.append(f"its address is on {host.address_on}, and is reached by routes")
            if host.kill_switch:
                facts.append("a kill switch drops its traffic to itself")
            if self.guard and self.guard.host == index:
                facts.append(f"behind a {self.guard.kind} that forgets UDP after {self.guard.udp_seconds} s")
            lines.append(f"host {index}: {'; '.join(facts)}")
        for index, decoy in enumerate(self.decoys):
            facts = [decoy.kind, "v4+v6" if decoy.ipv6 else "v4",
                     f"the same {'address' if decoy.same_address else 'subnet'} on every host"
                     if self.decoy_host is None else f"only on host {self.decoy_host}"]
            if decoy.covers:
                facts.append("covers the real subnets")
            lines.append(f"decoy {index}: {'; '.join(facts)}")
        for change in self.changes:
            lines.append(f"{change.moment}, host {change.host}{', eth0 only' if change.eth0_only else ''}: "
                         + CHANGES[change.kind].format(**dataclasses.asdict(change)))
        if self.idle_seconds:
            lines.append(f"the job idles for {self.idle_seconds} s, and then sends to a wildcard receive")
        lines.append(f"FI_HOLDFAST_IFACE: {'^launch' if self.launcher_hidden else 'unset'}")
        return "\n".join(lines)
