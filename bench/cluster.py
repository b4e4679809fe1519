"""Workers on a three-node NATS cluster, which shares the machine with them."""

import contextlib
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import workloads
from serving import ROWS, Server, serving, watching
from timing import TAULINE, Bench, command, heading, row, seconds

sys.path.append(str(workloads.ROOT / "tools"))
from local_nats import Brokers  # noqa: E402

FLAGS = ("--by", "key", "--interval", "500ms")
COPIES = 10


def wait_until(bench: Bench, server: Server, condition: Callable[[Any], bool]) -> None:
    snapshot, done = workloads.schema("snapshot", bench.scratch).Snapshot, threading.Event()

    def look(message: bytes) -> None:
        if condition(snapshot.FromString(message)):
            done.set()

    deadline = time.monotonic() + 120
    while not done.is_set():
        assert time.monotonic() < deadline
        with watching(server, look):  # Each new subscriber gets a snapshot at once.
            done.wait(0.05)


@contextlib.contextmanager
def new_cluster(bench: Bench, *settings: object) -> Iterator[tuple[str, str]]:
    """Yield the --nats flag of a cluster that has no worker running."""
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder, Brokers(
        Path(folder)
    ).running() as brokers:
        with serving(*FLAGS, "--nats", brokers.urls, *settings) as first:
            first.process.terminate()
            first.process.wait()
        yield "--nats", brokers.urls


def run(bench: Bench) -> None:
    def has_all(snapshot: Any) -> bool:
        return bool(snapshot.accepted == COPIES * ROWS)

    def direct() -> float:
        with serving(*FLAGS) as server:
            return server.send(*files)

    def from_backlog(*settings: object) -> tuple[float, float]:
        with new_cluster(bench, *settings) as nats:
            stored = command(TAULINE, "send", *files, "--anew", *nats)()
            with serving(*FLAGS, *nats) as worker:
                return stored, seconds(lambda: wait_until(bench, worker, has_all))

    heading("Cluster")
    files = [bench.file(workloads.write_keyed_csv, ROWS, 100, seed) for seed in range(COPIES)]
    runs = [(direct(), *from_backlog()) for _ in range(3)]
    own, stored, worked = (sorted(times)[1] for times in zip(*runs))
    tcp = "Straight over TCP", own
    row("A worker, 10,000,000 records of 100 keys from 16 partitions", worked, *tcp)
    row("… from one partition", from_backlog("--partitions", 1, "--backlog", "4GB")[1], *tcp)
    row("`send --nats` of them, to three replicas", stored, *tcp)

    with new_cluster(bench) as nats, serving(*FLAGS, *nats) as survivor, serving(
        *FLAGS, *nats
    ) as killed:
        wait_until(
            bench, survivor, lambda found: len({p.worker for p in found.partitions} - {""}) == 2
        )
        start = time.perf_counter()
        command(TAULINE, "send", *files, "--anew", *nats)()
        wait_until(bench, survivor, has_all)
        row("`send`, brokers and two workers at once", time.perf_counter() - start, *tcp)
        killed.process.kill()

        def taken_over(found: Any) -> bool:
            own = all(
                f"-{survivor.process.pid}-" in p.worker and not p.stale for p in found.partitions
            )
            return own and has_all(found)

        row(
            "From the kill of one to its partitions being fresh",
            seconds(lambda: wait_until(bench, survivor, taken_over)),
        )
