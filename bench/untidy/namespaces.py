"""The network namespaces of one job, and the tools that act in them.

All of them live inside the namespaces that ISOLATE makes, so the kernel removes them, and every
process in them, when the job's first process ends.
"""

import contextlib
import ctypes
import os
import pathlib
import socket
import struct
import subprocess
from collections.abc import Iterable, Iterator

ISOLATE = ["unshare", "--user", "--map-root-user", "--net", "--ipc", "--uts", "--mount", "--pid",
           "--fork", "--kill-child", "--mount-proc"]

CLONE_NEWNET = 0x40000000
NETLINK_NETFILTER = 12
CONNTRACK_DELETE = 1 << 8 | 2  # NFNL_SUBSYS_CTNETLINK, IPCTNL_MSG_CT_DELETE
REQUEST_WITH_ACK = 1 | 4


class SetUpError(Exception):
    """The site is not as it was drawn, so its job says nothing about any stack."""


def run(command: list[str], script: str = "") -> None:
    done = subprocess.run(command, input=script, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        raise SetUpError(f"{' '.join(command)}: {done.stdout}{script}")


def take_over() -> None:
    """Hides the machine's named namespaces and shared memory. Refuses to run outside ISOLATE."""
    if os.getpid() != 1:
        raise SetUpError("a job runs only in the namespaces that bench/sites makes for it")
    for folder in ("/run", "/dev/shm"):
        run(["mount", "-t", "tmpfs", "tmpfs", folder])


class Namespace:
    def __init__(self, name: str) -> None:
        self.name = name
        run(["ip", "netns", "add", name])

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and processes that are made meanwhile belong to this namespace."""
        with open("/proc/self/ns/net", "rb") as home, open(f"/run/netns/{self.name}", "rb") as there:
            _set_namespace(there.fileno())
            try:
                yield
            finally:
                _set_namespace(home.fileno())

    def ip(self, commands: Iterable[str]) -> None:
        with self.entered():
            run(["ip", "-batch", "-"], "".join(f"{command}\n" for command in commands))

    def nft(self, script: str) -> None:
        with self.entered():
            run(["nft", "-f", "-"], script + "\n")

    def sysctl(self, settings: dict[str, int], optional: bool = False) -> None:
        """The names are paths under /proc/sys/net."""
        with self.entered():
            for name, value in settings.items():
                path = pathlib.Path("/proc/sys/net", name)
                if not optional or path.exists():
                    path.write_text(str(value))

    def flush_conntrack(self) -> None:
        with self.entered(), socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER) as link:
            # A netlink header, and a netfilter header of zeros: every family, and no filter.
            link.send(struct.pack("=IHHII4x", 20, CONNTRACK_DELETE, REQUEST_WITH_ACK, 0, 0))
            error, = struct.unpack_from("=i", link.recv(4096), 16)
        if error:
            raise SetUpError(f"cannot flush conntrack: {os.strerror(-error)}")


def _set_namespace(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET) != 0:
        raise SetUpError(f"setns: {os.strerror(ctypes.get_errno())}")
