"""Checks that a site passes UDP, so that a mistake in building it is not blamed on a stack."""

import contextlib
import itertools
import select
import socket
import time

from .namespaces import SetUpError
from .network import Network

PATIENCE_SECONDS = 10  # enough for a stale neighbour entry to be replaced
RETRY_SECONDS = 0.05


def require_udp(network: Network) -> None:
    """Raises SetUpError unless each two hosts can exchange a datagram. A guarded host asks first."""
    guard = network.site.guard
    for asker, answerer in itertools.combinations(range(len(network.hosts)), 2):
        if guard and guard.host == answerer:
            asker, answerer = answerer, asker
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(_echoes(network, asker, answerer, *way) for way in _ways(network, asker, answerer)):
            if time.monotonic() > deadline:
                raise SetUpError(f"no UDP passes between hosts {asker} and {answerer}")
            time.sleep(RETRY_SECONDS)


def _ways(network: Network, asker: int, answerer: int) -> list[tuple[str, str]]:
    """The answerer's addresses, each as the asker and as the answerer must write it."""
    ways = []
    for link in network.links[answerer]:
        for prefix in network.prefixes(link):
            address = prefix.partition("/")[0]
            if address.startswith("fe80:"):
                ways += [(f"{address}%{own.name}", f"{address}%{link.name}")
                         for own in network.links[asker] if own.segment == link.segment]
            else:
                ways.append((address, address))
    return ways


def _echoes(network: Network, asker: int, answerer: int, remote: str, local: str) -> bool:
    family = socket.AF_INET6 if ":" in local else socket.AF_INET
    with contextlib.suppress(OSError), contextlib.ExitStack() as sockets:
        with network.hosts[answerer].entered():
            server = sockets.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            server.bind(socket.getaddrinfo(local, 0)[0][4])
        with network.hosts[asker].entered():
            client = sockets.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            client.sendto(b"?", socket.getaddrinfo(remote, server.getsockname()[1])[0][4])
        if select.select([server], [], [], RETRY_SECONDS)[0]:
            server.sendto(*server.recvfrom(1))
            return bool(select.select([client], [], [], RETRY_SECONDS)[0])
    return False
