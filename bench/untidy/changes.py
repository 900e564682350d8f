"""Alters a site under its job."""

from collections.abc import Iterator

from .network import DATA_INTERFACES, GATEWAYS, LATE_SEGMENT, Network, table
from .site import Change

HOOKS = {"in": ["input"], "out": ["output"], "both": ["input", "output"]}


def play(network: Network, change: Change) -> Iterator[float]:
    """Makes the change step by step, and yields the seconds that must pass before the next step."""
    host, switch = network.hosts[change.host], network.switch
    links = network.links[change.host][:1 if change.eth0_only else None]
    match change.kind:
        case "tentative":
            prefix = network.prefixes(links[0])[-1]
            host.sysctl({"ipv6/conf/eth0/accept_dad": 1, "ipv6/conf/eth0/dad_transmits": change.seconds,
                         "ipv6/conf/eth0/router_solicitation_delay": 0})
            host.ip([f"address del {prefix} dev eth0", f"address add {prefix} dev eth0"])
        case "reject" | "drop":
            which = f'"{links[0].name}"' if change.eth0_only else DATA_INTERFACES
            verdict = f"reject with icmpx type {change.icmp}" if change.kind == "reject" else "drop"
            host.nft(table("change", {
                hook: [f"{'iifname' if hook == 'input' else 'oifname'} {which} meta l4proto {{ tcp, udp }} {verdict}"]
                for hook in HOOKS[change.direction]}))
            yield change.seconds
            host.nft("delete table inet change")
        case "cut":
            switch.ip(f"link set {link.port} nomaster" for link in links)
            yield change.seconds
            switch.ip(f"link set {link.port} master segment{link.segment}" for link in links)
        case "down":
            host.ip(f"link set {link.name} down" for link in links)
            yield change.seconds
            for link in links:
                network.bring_up(link)
        case "remake":
            host.ip(f"link del {link.name}" for link in links)
            yield change.seconds
            for link in links:
                network.plug(link)
        case "renumber":
            for link in links:
                host.ip(f"address del {prefix} dev {link.holder or link.name}" for prefix in network.prefixes(link))
                link.number += 100
                network.bring_up(link)
        case "reroute":
            host.ip(f"route del {route}" for route in network.routes(links[0]))
            yield change.seconds
            network.gateways[change.host] = GATEWAYS[network.gateways[change.host] == GATEWAYS[0]]
            network.bring_up(links[0])
        case "mtu":
            for link in links:
                link.mtu = change.mtu
                host.ip([f"link set {link.name} mtu {link.mtu}"])
                switch.ip([f"link set {link.port} mtu {link.mtu}"])
        case "new-link":
            network.add_segment(LATE_SEGMENT)
            for index, own in enumerate(network.links):
                own.append(network.new_link(index, 2, LATE_SEGMENT))
                network.plug(own[-1])
            yield change.seconds
            host.ip(f"link del {link.name}" for link in links)
            del network.links[change.host][:-1]
        case "flush":
            assert network.site.guard
            network.guard_namespace(network.site.guard).flush_conntrack()
