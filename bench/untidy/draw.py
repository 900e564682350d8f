"""A pure function from a seed to a site.

No site treats UDP worse than TCP, except that middleboxes forget it sooner. On every site a job can
finish: each two hosts share a family, every outage ends, and one side always knows where the other is.
"""

import dataclasses
import random
from typing import TypeVar

from .site import Change, ChangeKind, Decoy, DecoyKind, Direction, Guard, Host, Layout, Moment, Site

T = TypeVar("T")

IDLE_SECONDS = 3.5  # longer than any guard remembers
LAYOUT_WEIGHTS: dict[Layout, float] = {"flat": 4, "routed": 3, "two-rails": 1.5, "one-subnet": 1.5}
DECOY_WEIGHTS: dict[DecoyKind, float] = {"bridge": 6, "empty-bridge": 2, "veth": 2}
DIRECTION_WEIGHTS: dict[Direction, float] = {"both": 2, "in": 1, "out": 1}
ICMP_WEIGHTS = {"port-unreachable": 3.0, "admin-prohibited": 1.0, "host-unreachable": 1.0}
CHANGE_CHANCES: dict[Moment, float] = {"first": 0.2, "middle": 0.6, "end": 0.2}


class Dice:
    """Uses only random(), the one method whose sequence Python keeps from release to release."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed).random

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def between(self, low: int, high: int) -> int:
        return low + int(self._random() * (high - low + 1))

    def pick(self, *choices: T) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def weighted(self, weights: dict[T, float]) -> T:
        left = self._random() * sum(weights.values())
        for choice, weight in weights.items():
            left -= weight
            if left < 0:
                break
        return choice


def draw(seed: int) -> Site:
    dice = Dice(seed)
    families = _families(dice, 3 if dice.chance(0.3) else 2)
    routable = bool(families[0])
    layout = dice.weighted({name: weight for name, weight in LAYOUT_WEIGHTS.items() if routable or name != "routed"})
    guard = None
    if dice.chance(0.28):
        guard = Guard("nat" if routable and dice.chance(0.45) else "firewall",
                      host=dice.between(0, len(families) - 1), udp_seconds=dice.between(1, 3))
    site = Site(hosts=_hosts(dice, families), layout=layout, guard=guard, decoys=_decoys(dice),
                rp_filter=dice.pick(0, 1, 2) if layout == "one-subnet" or dice.chance(0.4) else 0,
                default_route=routable and dice.chance(0.6),
                idle_seconds=IDLE_SECONDS if dice.chance(0.7 if guard else 0.1) else 0,
                launcher_hidden=dice.chance(0.7))
    site = dataclasses.replace(site, changes=_changes(dice, site))
    # Open MPI's TCP seldom survives decoys on every host, which would leave little to compare with.
    if site.decoys and dice.chance(0.35):
        site = dataclasses.replace(site, decoy_host=dice.between(0, len(families) - 1))
    return site


def _families(dice: Dice, count: int) -> list[tuple[int, ...]]:
    kind = dice.weighted({"v4": 48, "v6": 14, "dual": 17, "mixed": 14, "link-local": 7})
    if kind != "mixed":
        alike: dict[str, tuple[int, ...]] = {"v4": (4,), "v6": (6,), "dual": (4, 6), "link-local": ()}
        return [alike[kind]] * count
    shared, dual = dice.pick(4, 6, 6), dice.between(0, count - 1)
    return [(4, 6) if host == dual else (shared,) for host in range(count)]


def _small_mtu(dice: Dice, ipv4_only: bool) -> int:
    return dice.pick(576, 1000, 1280, 1400) if ipv4_only else dice.pick(1280, 1400, 1450)


def _hosts(dice: Dice, families: list[tuple[int, ...]]) -> tuple[Host, ...]:
    def someone(probability: float) -> int | None:
        return dice.between(0, len(families) - 1) if dice.chance(probability) else None

    ipv6_on = dice.chance(0.5)
    unusual_mtu = 9000 if dice.chance(0.3) else _small_mtu(dice, set(families) == {(4,)})
    usual_mtu = unusual_mtu if dice.chance(0.1) else 1500
    odd_mtu, unnumbered, crowded, on_vpn = someone(0.17), someone(0.1), someone(0.2), someone(0.08)
    return tuple(Host(ranks=2 if index in (crowded, on_vpn) else 1,
                      families=own,
                      link_local=ipv6_on or own != (4,),
                      mtu=unusual_mtu if index == odd_mtu else usual_mtu,
                      address_on=dice.pick("lo", "dummy0") if own and index == unnumbered else "",
                      kill_switch=index == on_vpn)
                 for index, own in enumerate(families))


def _decoys(dice: Dice) -> tuple[Decoy, ...]:
    count = dice.between(*dice.weighted({(0, 0): 55, (1, 3): 22, (4, 9): 13, (10, 20): 10}))
    covering = dice.between(0, count - 1) if count and dice.chance(0.4) else None
    return tuple(Decoy(dice.weighted(DECOY_WEIGHTS), ipv6=dice.chance(0.6 if index == covering else 0.25),
                       covers=index == covering, same_address=dice.chance(0.9))
                 for index in range(count))


def _changes(dice: Dice, site: Site) -> tuple[Change, ...]:
    changes = []
    with_ipv6 = [index for index, host in enumerate(site.hosts) if 6 in host.families and not host.address_on]
    if with_ipv6 and dice.chance(0.25):
        changes.append(Change("tentative", "start", dice.pick(*with_ipv6), seconds=2))
    for moment, chance in CHANGE_CHANCES.items():
        if dice.chance(chance):
            moved = any(change.kind in ("renumber", "new-link") for change in changes)
            changes.append(_change(dice, site, moment, moved))
    return tuple(changes)


def _possible_changes(site: Site, moment: Moment, moved: bool) -> dict[ChangeKind, float]:
    weights: dict[ChangeKind, float] = {"reject": 3, "drop": 2, "cut": 1, "down": 1.5, "remake": 1.5}
    if site.is_routed() and not moved:
        weights["reroute"] = 3
    if moment == "first":
        return weights  # A host that moved before it had met its peers could not be found.
    weights["mtu"] = 1.5
    if site.guard:
        weights["flush"] = 4
    if not moved:  # Nor could two hosts that both moved while they had nothing to say.
        weights["renumber"] = 2
    if moment == "middle":
        weights["new-link"] = 2
    return weights


def _change(dice: Dice, site: Site, moment: Moment, moved: bool) -> Change:
    kind = dice.weighted(_possible_changes(site, moment, moved))
    host = dice.between(0, len(site.hosts) - 1)
    if site.guard and kind in ("flush", "renumber"):
        host = site.guard.host  # A guard would not admit another host's new address.
    if kind in ("flush", "reroute", "new-link"):
        return Change(kind, moment, host, seconds=0 if kind == "flush" else 1)
    change = Change(kind, moment, host, eth0_only=site.has_two_links(host) and not moved and dice.chance(0.6))
    if kind == "renumber":
        return change
    if kind == "mtu":
        mtu = _small_mtu(dice, all(each.families == (4,) for each in site.hosts))
        return dataclasses.replace(change, mtu=mtu if mtu != site.hosts[host].mtu else 1500)
    return dataclasses.replace(change, seconds=dice.between(1, 3),
                               direction=dice.weighted(DIRECTION_WEIGHTS) if kind in ("reject", "drop") else "both",
                               icmp=dice.weighted(ICMP_WEIGHTS) if kind == "reject" else "")
