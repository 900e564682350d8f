"""Runs one MPI job on one freshly built site.

`run` starts this module again as the first process of new namespaces, where it builds the site,
launches the job and makes each change. The job waits at each moment until its change has begun, so a
slow machine does not move a change to another phase. site_traffic.cc has the other side of that.
"""

import dataclasses
import os
import pathlib
import pickle
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from . import changes, namespaces, probe
from .namespaces import SetUpError
from .network import Network, launch_address
from .site import MOMENTS, Site

HERE = pathlib.Path(__file__).resolve().parent
STACKS = {
    "tcp": {"pml": "ob1", "btl": "vader,tcp,self", "btl_tcp_if_exclude": "launch,lo"},
    "holdfast": {"pml": "cm", "mtl": "ofi", "btl": "self", "mtl_ofi_provider_include": "holdfast"},
}
LAUNCHER = {"plm_rsh_agent": str(HERE / "remote-shell"), "plm_rsh_no_tree_spawn": "1", "oob_tcp_if_include": "launch",
            "rtc": "^hwloc", "osc": "pt2pt", "mpi_yield_when_idle": "1"}
# What a job is doing once every rank has passed that many moments, and once each has said "done".
PHASES = ("launch", "MPI_Init", "first contact", "mid-job", "the last exchange", "MPI_Finalize")
LAUNCH_SECONDS = 60
SPARE_SECONDS = 10  # A job has this long, plus its idle spell and its outages. A tidy one takes 3.
POLL_SECONDS = 0.02


@dataclasses.dataclass(frozen=True)
class Outcome:
    failure: str  # empty if the job finished
    seconds: float
    output: str


def run(site: Site, stack: str, traffic: pathlib.Path) -> Outcome:
    """Raises SetUpError if the site could not be built or changed, or the job not launched."""
    with tempfile.TemporaryDirectory(prefix="site.") as folder:
        inside = [sys.executable, "-B", "-c", f"import {__name__} as job; job.serve()"]
        done = subprocess.run(namespaces.ISOLATE + inside,
                              input=pickle.dumps((site, stack, traffic, pathlib.Path(folder))),
                              cwd=HERE.parents[1], capture_output=True)
    if done.returncode != 0:
        raise SetUpError(done.stderr.decode(errors="replace").strip())
    outcome: Outcome = pickle.loads(done.stdout)
    return outcome


def serve() -> None:
    """The half of `run` that is inside the namespaces."""
    try:
        namespaces.take_over()
        sys.stdout.buffer.write(pickle.dumps(_Job(*pickle.load(sys.stdin.buffer)).watch()))
    except (SetUpError, OSError) as error:
        sys.exit(str(error))


class _Job:
    def __init__(self, site: Site, stack: str, traffic: pathlib.Path, folder: pathlib.Path) -> None:
        self._site = site
        self._folder = folder
        self._network = Network(site)
        self._passed = 0  # moments
        self._steps: Iterator[float] | None = None  # of the change that is under way
        self._next_step = 0.0
        probe.require_udp(self._network)
        self._mpirun = self._launch(stack, traffic)

    def watch(self) -> Outcome:
        began = time.monotonic()
        while not self._all_at("start"):
            if self._mpirun.poll() is not None or time.monotonic() > began + LAUNCH_SECONDS:
                raise SetUpError(f"the ranks were not launched:\n{self._output()}")
            time.sleep(POLL_SECONDS)
        began = time.monotonic()
        limit = SPARE_SECONDS + self._site.idle_seconds + sum(change.seconds for change in self._site.changes)
        while self._mpirun.poll() is None and time.monotonic() < began + limit:
            self._advance()
            time.sleep(POLL_SECONDS)
        outcome = Outcome(self._failure(), time.monotonic() - began, self._output())
        if outcome.failure:
            while self._steps:
                self._step()
            probe.require_udp(self._network)
        return outcome

    def _launch(self, stack: str, traffic: pathlib.Path) -> "subprocess.Popen[bytes]":
        site = self._site
        # Every host inherits this environment, since remote-shell is no real login.
        environment = {**os.environ, "TMPDIR": str(self._folder), "FI_HOLDFAST_IFACE": "^launch"}
        if not site.launcher_hidden:
            del environment["FI_HOLDFAST_IFACE"]
        command = ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "-n", str(site.rank_count()), "--host",
                   ",".join(f"{launch_address(index)}:{host.ranks}" for index, host in enumerate(site.hosts))]
        for name, value in (LAUNCHER | STACKS[stack]).items():
            command += ["--mca", name, value]
        command += [str(traffic), str(self._folder), str(site.idle_seconds)]
        command += map(str, site.ranks_of(site.guard.host) if site.guard else ())
        with open(self._folder / "output", "ab") as output:
            return subprocess.Popen([HERE / "remote-shell", launch_address(0), shlex.join(command)], env=environment,
                                    cwd=self._folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def _advance(self) -> None:
        """Lets the job past a moment once every rank is there and the last change is over."""
        if self._steps:
            if time.monotonic() >= self._next_step:
                self._step()
        elif self._passed < len(MOMENTS) and self._all_at(moment := MOMENTS[self._passed]):
            for change in self._site.changes:
                if change.moment == moment:
                    self._steps = changes.play(self._network, change)
                    self._step()
            (self._folder / f"{moment}.go").touch()
            self._passed += 1

    def _step(self) -> None:
        assert self._steps
        pause = next(self._steps, None)
        if pause is None:
            self._steps = None
        else:
            self._next_step = time.monotonic() + pause

    def _all_at(self, moment: str) -> bool:
        arrivals = self._folder / moment
        return arrivals.exists() and arrivals.stat().st_size == self._site.rank_count()

    def _failure(self) -> str:
        status, done = self._mpirun.returncode, self._all_at("done")
        if status == 0 and done:
            return ""
        if (self._folder / "wrong").exists():
            return "received wrong data"
        return f"{'hung' if status is None else 'died'} in {PHASES[self._passed + done]}"

    def _output(self) -> str:
        return (self._folder / "output").read_text(errors="replace")
